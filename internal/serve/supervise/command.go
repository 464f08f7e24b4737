package supervise

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// launch is what differs from one worker to the next.
type launch struct {
	index, port int
	background  bool
	heap        int64             // 0 to leave the runtime's settings alone
	preloads    []string          // scripts for Node to load before the app
	bunPreload  string            // and one for Bun, which ignores NODE_OPTIONS
	env         map[string]string // brim's own settings, which win over the app's
}

// args fills in {port} and drops heap flags, because a command line beats the
// environment and was written for one process with all the memory.
func (l launch) args(command []string) []string {
	var args []string
	for i := 0; i < len(command); i++ {
		switch arg := command[i]; {
		case i > 0 && l.heap > 0 && heapArg.MatchString(arg):
		case i > 0 && l.heap > 0 && heapArgName.MatchString(arg):
			i++ // its value
		default:
			args = append(args, strings.ReplaceAll(arg, "{port}", strconv.Itoa(l.port)))
		}
	}
	return args
}

// environ returns the app's environment with the worker's own settings.
func (l launch) environ(a app) []string {
	env := map[string]string{}
	maps.Copy(env, a.env)
	maps.Copy(env, l.env)
	fillIn := strings.NewReplacer("{port}", strconv.Itoa(l.port), "{index}", strconv.Itoa(l.index))
	for _, setting := range runtimeSettings {
		if value := setting.value(a, a.own(setting.name)); value != "" {
			env[setting.name] = fillIn.Replace(value)
		}
	}
	delete(env, "BRIM_WORKERS")
	for _, script := range slices.Backward(l.preloads) {
		env["NODE_OPTIONS"] = strings.TrimSpace(requireOption(script) + " " + env["NODE_OPTIONS"])
	}
	// A path that needs quoting is left out, since Bun would not start with half of it.
	if l.bunPreload != "" && !strings.ContainsAny(l.bunPreload, " \t\"'\\") {
		env["BUN_OPTIONS"] = strings.TrimSpace(env["BUN_OPTIONS"] + " --preload=" + l.bunPreload)
	}
	if l.heap > 0 {
		setHeap(env, l.heap/mib)
	}

	var entries []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		entries = append(entries, name+"="+env[name])
	}
	return entries
}

// requireOption is the word of NODE_OPTIONS that preloads a script. Node splits
// that variable at spaces outside double quotes, and inside them a backslash
// takes the next character as it is.
func requireOption(path string) string {
	return `--require="` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(path) + `"`
}

// The heap settings that are taken out, since each would beat brim's or clash
// with it. V8 takes "_" for "-" in a flag's name.
const (
	v8HeapFlag  = `--max[-_](?:old[-_]space[-_]size(?:[-_]percentage)?|heap[-_]size)`
	jvmHeapFlag = `-X(?:m[sx]|X:(?:Max|Initial|Min)HeapSize=)\d+[kKmMgGtT]?`
)

var (
	v8HeapSetting  = regexp.MustCompile(`"?` + v8HeapFlag + `(?:=|\s+)"?[\d.]+"?`)
	jvmHeapSetting = regexp.MustCompile(`\B` + jvmHeapFlag + `\b`)
	heapArg        = regexp.MustCompile(`^(?:` + v8HeapFlag + `=[\d.]+|` + jvmHeapFlag + `)$`)
	heapArgName    = regexp.MustCompile(`^` + v8HeapFlag + `$`)
)

func setHeap(env map[string]string, mebibytes int64) {
	v8 := fmt.Sprintf("--max-old-space-size=%d", mebibytes)
	env["NODE_OPTIONS"] = strings.TrimSpace(v8HeapSetting.ReplaceAllString(env["NODE_OPTIONS"], "") + " " + v8)

	deno := strings.FieldsFunc(env["DENO_V8_FLAGS"], func(r rune) bool { return r == ',' })
	env["DENO_V8_FLAGS"] = strings.Join(append(slices.DeleteFunc(deno, heapArg.MatchString), v8), ",")

	for _, name := range []string{"JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS", "JAVA_OPTS"} {
		if value, ok := env[name]; ok {
			env[name] = jvmHeapSetting.ReplaceAllString(value, "")
		}
	}
	env["JAVA_TOOL_OPTIONS"] = strings.TrimSpace(fmt.Sprintf("%s -Xmx%dm", env["JAVA_TOOL_OPTIONS"], mebibytes))

	env["GOMEMLIMIT"] = fmt.Sprintf("%dMiB", mebibytes)
}
