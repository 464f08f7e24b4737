package gateway

import (
	"net/netip"
	"testing"
)

// This only classifies addresses. What pages can reach is tested in package
// render, on a real browser.
func TestIsPublic(t *testing.T) {
	for want, addrs := range map[bool][]string{
		true: {"1.1.1.1", "172.32.0.1", "100.128.0.1", "2606:4700::1111", "::ffff:1.1.1.1", "64:ff9b::101:101"},
		false: {
			"0.0.0.0", "0.1.2.3", "127.0.0.1", "127.9.9.9", "10.0.0.1", "172.16.0.1", "192.168.1.1", "169.254.169.254", "100.100.100.200",
			"168.63.129.16", "192.0.0.192", "224.0.0.1", "255.255.255.255",
			"::", "::1", "::ffff:10.0.0.1", "::10.0.0.1", "fe80::1%eth0", "fd00:ec2::254", "fec0::1", "ff02::1",
			"64:ff9b::a00:1", "64:ff9b:1::1", "2002:a00:1::", "2001::1",
		},
	} {
		for _, addr := range addrs {
			if got := isPublic(netip.AddrPortFrom(netip.MustParseAddr(addr), 80)); got != want {
				t.Errorf("%s: got %v", addr, got)
			}
		}
	}
}
