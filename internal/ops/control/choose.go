package control

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Choose returns the running brims whose command or process id is which, or all
// of them if which is empty. It fails if there are none.
func Choose(parents []string, which string) ([]Instance, error) {
	all := Find(parents)
	if len(all) == 0 {
		return nil, fmt.Errorf("no running brim has a socket for this user under %s; start one, or run this in its container, as its user or root, and with its --run-dir",
			strings.Join(parents, " or "))
	}
	matches := slices.DeleteFunc(slices.Clone(all), func(in Instance) bool {
		return which != "" && !strings.EqualFold(which, in.Command) && which != in.Pid
	})
	if len(matches) == 0 {
		return nil, fmt.Errorf("no running brim has the command or process id %q; there is only %s", which, nameAll(all))
	}
	return matches, nil
}

// ChooseServe returns the brim serve with a process id, or the only one if pid
// is empty. typed is the command that asks, as it would stand before an id.
func ChooseServe(parents []string, pid, typed string) (Instance, error) {
	found, err := Choose(parents, cmp.Or(pid, "serve"))
	switch {
	case err != nil:
		return Instance{}, err
	case len(found) > 1:
		return Instance{}, fmt.Errorf("several are running: %s; name one, as in: %s %s", nameAll(found), typed, found[0].Pid)
	case found[0].Command != "serve":
		return Instance{}, fmt.Errorf("%s has no workers to reload or replies to purge; only brim serve has", found[0])
	}
	return found[0], nil
}

func nameAll(instances []Instance) string {
	var names []string
	for _, in := range instances {
		names = append(names, in.String())
	}
	return strings.Join(names, ", ")
}
