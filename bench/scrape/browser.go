package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"math/bits"
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/brim/brim/bench/internal/load"
)

// Readers and the fleet send the same headers.
const browserHeader = "User-Agent: Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36\r\n" +
	"Accept: text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,*/*;q=0.8\r\n" +
	"Accept-Language: en-US,en;q=0.9\r\n" +
	"Sec-Fetch-Dest: document\r\nSec-Fetch-Mode: navigate\r\nSec-Fetch-Site: none\r\n"

// solveTime is the least that a proof of work takes here. Go finds one much
// sooner than a phone's browser would.
const solveTime = 300 * time.Millisecond

// site is the server under test, as every caller sees it.
type site struct {
	addr      string
	addresses atomic.Uint32
	answers   atomic.Int64 // right ones, each within load.OnTime of its request
}

// newAddress returns a loopback address that no caller has used.
func (s *site) newAddress() netip.Addr {
	n := s.addresses.Add(1)
	return netip.AddrFrom4([4]byte{127, 1 + byte(n>>15), byte(n >> 7), 1 + byte(n&127)})
}

// get asks once for a costly page, on a connection of its own.
func (s *site) get(ctx context.Context, from netip.Addr, id int, header string) load.Reply {
	client := &load.Client{Addr: s.addr, From: from}
	defer client.Close()
	start := time.Now()
	reply := client.Do(ctx, load.Request{Path: fmt.Sprintf("/article/%d", id), Header: header})
	if reply.Outcome == load.Served && time.Since(start) <= load.OnTime {
		s.answers.Add(1)
	}
	return reply
}

// jar holds cookies. It is safe for concurrent use.
type jar struct {
	mu      sync.Mutex
	cookies map[string]string
}

func (j *jar) keep(setCookies ...string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.cookies == nil {
		j.cookies = map[string]string{}
	}
	for _, line := range setCookies {
		if cookie, err := http.ParseSetCookie(line); err == nil {
			j.cookies[cookie.Name] = cookie.Name + "=" + cookie.Value
		}
	}
}

// header returns a browser's header lines, with the jar's cookies.
func (j *jar) header() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	pairs := slices.Collect(maps.Values(j.cookies))
	if pairs == nil {
		return browserHeader
	}
	return browserHeader + "Cookie: " + strings.Join(pairs, "; ") + "\r\n"
}

// browser keeps cookies, and comes back when a refusal tells it to.
type browser struct {
	site       *site
	from       netip.Addr
	javaScript bool
	jar        jar
}

func (s *site) newBrowser(javaScript bool) *browser {
	return &browser{site: s, from: s.newAddress(), javaScript: javaScript}
}

var challenge = regexp.MustCompile(`^<script data-ticket="([^"]+)" data-bits="(\d+)" data-wait="(\d+)"`)

// open loads a page, for as long as ctx lasts.
func (b *browser) open(ctx context.Context, id int) load.Reply {
	for {
		reply := b.site.get(ctx, b.from, id, b.jar.header())
		b.jar.keep(reply.Header["Set-Cookie"]...)
		if reply.Outcome != load.Refused {
			return reply
		}
		// A peer's refusal may name no time, and gets brim's.
		refused, wait := time.Now(), time.Second
		if seconds, err := strconv.Atoi(reply.Header.Get("Retry-After")); err == nil {
			wait = time.Duration(seconds) * time.Second
		}
		if at := bytes.Index(reply.Body, []byte("<script data-ticket")); b.javaScript && at >= 0 {
			if match := challenge.FindStringSubmatch(string(reply.Body[at:])); match != nil {
				zeros, _ := strconv.Atoi(match[2])
				milliseconds, _ := strconv.Atoi(match[3])
				b.jar.keep("brim_proof=" + solve(match[1], zeros))
				wait = max(solveTime, time.Duration(milliseconds)*time.Millisecond)
			}
		}
		if !sleepUntil(ctx, refused.Add(wait)) {
			return reply
		}
	}
}

// solve does what the waiting page's script does.
func solve(ticket string, zeros int) string {
	proof := []byte(ticket + ".")
	for nonce := int64(1e7); ; nonce++ {
		proof = strconv.AppendInt(proof[:len(ticket)+1], nonce, 10)
		if sum := sha256.Sum256(proof); bits.LeadingZeros32(binary.BigEndian.Uint32(sum[:])) >= zeros {
			return string(proof)
		}
	}
}

func sleepUntil(ctx context.Context, t time.Time) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(time.Until(t)):
		return true
	}
}
