package cli

import (
	"strings"
	"testing"
)

func TestSizesAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]byteSize{"": 0, "100 kB": 100_000, " 2gib": 2 << 30} {
		t.Setenv("BRIM_CACHE_SIZE", text)
		var flags root
		if _, err := newParser(&flags).Parse([]string{"serve", "--", "app"}); err != nil || flags.Serve.Requests.CacheSize != want {
			t.Errorf("%q: got %d, %v", text, flags.Serve.Requests.CacheSize, err)
		}
	}
	// Whoever asks for no memory must not be given the default.
	if _, err := newParser(&root{}).Parse(strings.Fields("serve --cache-size 0 -- app")); err == nil || !strings.Contains(err.Error(), "above zero") {
		t.Errorf("a size of 0 gave %v", err)
	}
}
