package cgroup_test

import (
	"fmt"
	"log"
	"testing/fstest"

	"github.com/brim/brim/cgroup"
)

func Example() {
	// A container on a large host. For the running process, use cgroup.Self().
	group, err := cgroup.Open(fstest.MapFS{
		"sys/devices/system/cpu/online": {Data: []byte("0-63")},
		"sys/fs/cgroup/cpu.max":         {Data: []byte("250000 100000")},
		"sys/fs/cgroup/memory.max":      {Data: []byte("2147483648")},
	})
	if err != nil {
		log.Fatal(err)
	}
	limits := group.Limits()
	fmt.Println(limits.CPUs, "CPUs, from", limits.CPUSource)
	fmt.Println(limits.Memory>>20, "MiB, from", limits.MemorySource)
	// Output:
	// 2.5 CPUs, from /sys/fs/cgroup/cpu.max
	// 2048 MiB, from /sys/fs/cgroup/memory.max
}
