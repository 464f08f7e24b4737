package cli

import (
	"slices"
	"strings"
	"testing"

	"github.com/brim/brim/queue"
)

// sharedVariables lists the variables whose flags are described in more than one
// way, with the one meaning that they have for all the commands named.
var sharedVariables = map[string]struct{ meaning, commands string }{
	"BRIM_ACCESS_LOG":    {"log each piece of work", "hub render serve work"},
	"BRIM_DRAIN_TIMEOUT": {"how long running work may take to finish", "render serve work"},
	"BRIM_FRESH":         {"do again what an earlier run did", "render work"},
	"BRIM_JSON":          {"print JSON", "jobs limits list list render status"},
	"BRIM_LISTEN":        {"where a command that is a server listens", "hub render serve"},
	"BRIM_MAX_ATTEMPTS":  {"how many attempts at a new job may fail", "enqueue render set work"},
	"BRIM_RESUME":        {"keep what an earlier run did", "render work"},
	"BRIM_STORE":         {"the store of brim hub", "hub store"},
	"BRIM_TIMEOUT":       {"how long one attempt at a job may take", "render work"},
	"BRIM_TOKEN":         {"the hub's token", "enqueue hub jobs render schedule serve stream token work"},
	"BRIM_HUB":           {"the hub's URL", "enqueue jobs render schedule serve stream token work"},
	"BRIM_HUB_MEMORY":    {"how much memory a hub may use", "hub serve"},
}

// One environment often serves several commands, so a variable that is set for
// one must not mean something else to another.
func TestAVariableMeansOneThing(t *testing.T) {
	commands, helps := map[string][]string{}, map[string]map[string]bool{}
	app := newParser(&root{}).Model.Node
	for _, command := range append(visibleCommands(app), app) {
		for _, f := range command.Flags {
			for _, variable := range f.Envs {
				if helps[variable] == nil {
					helps[variable] = map[string]bool{}
				}
				helps[variable][f.Help] = true
				commands[variable] = append(commands[variable], command.Name)
			}
		}
	}
	delete(commands, "-") // It marks a flag that has no variable.
	for variable, names := range commands {
		slices.Sort(names)
		shared, listed := sharedVariables[variable]
		if got := strings.Join(names, " "); (listed || len(helps[variable]) > 1) && got != shared.commands {
			t.Errorf("%s is read by: %s. If they all mean the same by it (%q), list them in sharedVariables; if not, give one an env tag",
				variable, got, shared.meaning)
		}
	}
}

func TestRenderIgnoresTheVariablesOfOtherCommands(t *testing.T) {
	for name, value := range map[string]string{"BRIM_ALLOW_ORIGIN": "*", "BRIM_LISTEN": "3000", "BRIM_STORE": "hub", "BRIM_FROM": "jobs.txt"} {
		t.Setenv(name, value)
	}
	for args, wantService := range map[string]bool{
		"render --queue pages":                      false,
		"render --listen 8080":                      true,
		"render --allow-origin https://example.com": true,
	} {
		var flags root
		parsed, err := newParser(&flags).Parse(strings.Fields(args))
		if err != nil {
			t.Fatalf("%s: %v", args, err)
		}
		c := flags.Render
		if got := c.Service.serves(parsed); got != wantService {
			t.Errorf("%s is a service: %v", args, got)
		}
		if slices.Contains(c.Service.AllowOrigin, "*") || c.Service.Store != "" || c.hasPages() {
			t.Errorf("%s has the origins %q, the store %q and the lists %q", args, c.Service.AllowOrigin, c.Service.Store, c.From)
		}
	}
}

func TestNoVariableChoosesWhatIsDeleted(t *testing.T) {
	for name, value := range map[string]string{"BRIM_STATE": "failed", "BRIM_ALL": "true", "BRIM_HUB": "http://127.0.0.1:1", "BRIM_TOKEN": "t"} {
		t.Setenv(name, value)
	}
	if _, err := newParser(&root{}).Parse([]string{"jobs", "mail", "delete"}); err == nil || !strings.Contains(err.Error(), "name the jobs") {
		t.Errorf("a bare delete gave %v", err)
	}
	for args, want := range map[string]queue.State{
		"delete --state done": queue.Done, "delete 7": "", "delete --all": "", "count": "", "retry 7": "",
		"list": queue.Failed, "retry": queue.Failed,
	} {
		var flags root
		if _, err := newParser(&flags).Parse(strings.Fields("jobs mail " + args)); err != nil || flags.Jobs.State != want {
			t.Errorf("%s has the state %q, want %q (%v)", args, flags.Jobs.State, want, err)
		}
	}
}
