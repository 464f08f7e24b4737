package owner

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// userOf returns the user who made a socket that some process still has open.
func userOf(socket ends) (uint32, error) {
	found, err := FindSocket(socket.local, socket.remote)
	if err != nil {
		return 0, err
	}
	if unmapped, some := unmappedUser(); some && found.User == unmapped {
		return 0, fmt.Errorf("this user namespace shows every user from outside it as user %d", unmapped)
	}
	return found.User, nil
}

// unmappedUser returns the id that stands for all the users who have none in this
// process's user namespace, and whether there are any such users.
var unmappedUser = sync.OnceValues(func() (uint32, bool) {
	mapping, err := os.ReadFile("/proc/self/uid_map")
	if errors.Is(err, os.ErrNotExist) || mapsEveryUser(string(mapping)) {
		return 0, false
	}
	const usualID = 65534
	text, _ := os.ReadFile("/proc/sys/kernel/overflowuid")
	id, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 32)
	if err != nil {
		return usualID, true
	}
	return uint32(id), true
})

func mapsEveryUser(mapping string) bool {
	return slices.Equal(strings.Fields(mapping), []string{"0", "0", "4294967295"})
}
