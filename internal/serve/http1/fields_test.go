package http1

import (
	"net/http"
	"testing"
)

func TestFieldsWithNoPlaceFollowInOneOrder(t *testing.T) {
	layout := Layout{{"zed", "Zed", 0}, {"COOKIE", "Cookie", 0}}
	h := http.Header{"Zed": {"1"}, "Cookie": {"2", "3"}, "Via": {"4"}, "Accept": {"5", "6"}, "Host": {"7"}}
	const want = "zed: 1\r\nCOOKIE: 2\r\nAccept: 5\r\nAccept: 6\r\nCookie: 3\r\nVia: 4\r\n"
	for range 20 { // A map's order differs each time.
		if got := string(layout.Append(nil, h, func(key string) bool { return key == "Host" })); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
}
