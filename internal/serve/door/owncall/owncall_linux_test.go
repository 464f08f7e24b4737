package owncall

import (
	"context"
	"net"
	"net/http"
	"os"
	"testing"
)

// call connects this process to itself, and returns a request as it would arrive.
func call(t testing.TB, host string) *http.Request {
	t.Helper()
	ln, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
	if err != nil {
		t.Skipf("this machine has no %s: %v", host, err)
	}
	defer ln.Close()
	caller, err := net.Dial("tcp", ln.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	server, err := ln.Accept()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { caller.Close(); server.Close() })
	r := &http.Request{RemoteAddr: server.RemoteAddr().String()}
	return r.WithContext(context.WithValue(t.Context(), http.LocalAddrContextKey, server.LocalAddr()))
}

func TestOnlyTheAppsProcessesMakeOwnCalls(t *testing.T) {
	for _, host := range []string{"127.0.0.1", "::1"} {
		t.Run(host, func(t *testing.T) {
			r := call(t, host)
			app := []int{os.Getpid()}
			f := NewFinder(func() []int { return app })
			if !f.IsOwn(r) {
				t.Error("the app's call was not known")
			}
			app = nil
			if !f.IsOwn(r) {
				t.Error("the kernel was asked twice about one connection")
			}
			local := *r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
			if f.IsOwn(r.WithContext(context.WithValue(t.Context(), http.LocalAddrContextKey, &local))) {
				t.Error("another process's connection from the same port passed for the app's")
			}
		})
	}
}
