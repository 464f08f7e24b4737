package cgroup

import (
	"path"
	"slices"
	"strings"
)

// hierarchy is where one controller's files are.
type hierarchy struct {
	dirs []string // the process's own group, then each visible ancestor
	v1   bool
}

// mount is a mounted cgroup file system.
type mount struct {
	root        string // the group that appears at point
	point       string
	controllers []string // [""] for v2, which is how /proc/self/cgroup names it
}

// usualMounts stand in for a mountinfo that is missing, as it is in some
// sandboxes.
var usualMounts = []mount{
	{"/", "/sys/fs/cgroup", []string{""}},
	{"/", "/sys/fs/cgroup/cpu", []string{"cpu"}},
	{"/", "/sys/fs/cgroup/cpuacct", []string{"cpuacct"}},
	{"/", "/sys/fs/cgroup/cpuset", []string{"cpuset"}},
	{"/", "/sys/fs/cgroup/memory", []string{"memory"}},
}

func (g *Group) locate() error {
	groups, err := readOr(g, "proc/self/cgroup", parseMembership, map[string]string{"": "/"})
	if err != nil {
		return err
	}
	mounts, err := readOr(g, "proc/self/mountinfo", parseMounts, usualMounts)
	if err != nil {
		return err
	}
	g.unified = hierarchy{dirs: visibleDirs(mounts, "", groups[""])}
	find := func(controller string) hierarchy {
		if group, ok := groups[controller]; ok {
			return hierarchy{dirs: visibleDirs(mounts, controller, group), v1: true}
		}
		return g.unified
	}
	g.cpu, g.cpuacct, g.cpuset, g.memory = find("cpu"), find("cpuacct"), find("cpuset"), find("memory")
	return nil
}

// visibleDirs lists the directories of group and its ancestors, in the mount
// that shows the most of them.
func visibleDirs(mounts []mount, controller, group string) []string {
	var best, fallback []string
	for _, m := range mounts {
		if !slices.Contains(m.controllers, controller) {
			continue
		}
		top := path.Join(".", path.Clean("/"+m.point))
		below, ok := strings.CutPrefix(group+"/", strings.TrimSuffix(m.root, "/")+"/")
		if !ok || slices.Contains(strings.Split(below, "/"), "..") {
			// The path is from another cgroup namespace. Runtimes mount the
			// container's own group, so that is the best guess.
			fallback = []string{top}
			continue
		}
		dirs := []string{path.Join(top, below)}
		for dir := dirs[0]; dir != top; {
			dir = path.Dir(dir)
			dirs = append(dirs, dir)
		}
		if len(dirs) > len(best) {
			best = dirs
		}
	}
	if best == nil {
		return fallback
	}
	return best
}
