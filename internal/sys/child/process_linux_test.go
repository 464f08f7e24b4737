package child

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"go.uber.org/goleak"

	"github.com/brim/brim/internal/testkit"
)

func TestMain(m *testing.M) {
	if script := os.Getenv("PARENT_OF"); script != "" {
		beParent(script)
	}
	goleak.VerifyTestMain(closing{m})
}

type closing struct{ *testing.M }

func (c closing) Run() int {
	defer Close()
	return c.M.Run()
}

// beParent runs a script and waits to be killed.
func beParent(script string) {
	dir, err := MkdirTemp("brim-test-")
	if err != nil {
		panic(err)
	}
	fmt.Println("dir", dir)
	for pid := range self.waited {
		fmt.Println("watchdog", pid)
	}
	p, err := Start(Config{Args: []string{"sh", "-c", script}, Stdout: os.Stdout})
	if err != nil {
		panic(err)
	}
	panic(p.Wait())
}

func shell(t *testing.T, script string, c Config) (*Process, *testkit.Output) {
	t.Helper()
	out := new(testkit.Output)
	c.Args = []string{"sh", "-c", script}
	if c.Stdout == nil {
		c.Stdout = out
	}
	p, err := Start(c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		p.Kill()
		<-p.Done()
	})
	return p, out
}

// printed waits for count lines of "label VALUE" and returns the values.
func printed(t *testing.T, out *testkit.Output, label string, count int) (values []string) {
	t.Helper()
	testkit.Eventually(t, label, func() bool {
		values = nil
		for line := range strings.Lines(out.String()) {
			if value, ok := strings.CutPrefix(line, label+" "); ok {
				values = append(values, strings.TrimSpace(value))
			}
		}
		return len(values) == count
	})
	return values
}

func printedPids(t *testing.T, out *testkit.Output, label string, count int) (pids []int) {
	t.Helper()
	for _, value := range printed(t, out, label, count) {
		pid, err := strconv.Atoi(value)
		if err != nil {
			t.Fatal(err)
		}
		pids = append(pids, pid)
	}
	return pids
}

// family starts four sleepers, each with a different claim to be in the tree.
const family = `
	sleeper='echo pid $$; exec sleep 600'
	sh -c "$sleeper" &
	(env -i sh -c "$sleeper" &)
	(setsid sh -c "$sleeper" &)
	env -i setsid sh -c "$sleeper" &
	wait`

func TestCopiesInputAndOutput(t *testing.T) {
	input := strings.Repeat("0123456789\n", 100_000)
	var stderr bytes.Buffer
	p, out := shell(t, "cat; echo $WORD >&2; exit 3", Config{
		Stdin: strings.NewReader(input), Stderr: &stderr, Env: append(os.Environ(), "WORD=a", "WORD=b"),
	})
	if exit, ok := errors.AsType[*exec.ExitError](p.Wait()); !ok || exit.ExitCode() != 3 {
		t.Errorf("Wait() = %v, want status 3", p.Wait())
	}
	if out.String() != input || stderr.String() != "b\n" {
		t.Errorf("got %d of %d bytes, and %q", len(out.String()), len(input), &stderr)
	}
}

func TestUnreadInputIsNoError(t *testing.T) {
	p, _ := shell(t, "true", Config{Stdin: bytes.NewReader(make([]byte, 4<<20))})
	if err := p.Wait(); err != nil {
		t.Fatal(err)
	}
}

func TestMissingProgram(t *testing.T) {
	_, err := Start(Config{Args: []string{"no-such-program"}, Stdin: strings.NewReader("x"), Stdout: new(bytes.Buffer)})
	if !errors.Is(err, exec.ErrNotFound) {
		t.Fatalf("got %v", err)
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(b []byte) (int, error) { return f(b) }

func TestSlowWriterLosesNothing(t *testing.T) {
	release := make(chan struct{})
	total := 0
	p, _ := shell(t, "echo; head -c 9999 /dev/zero", Config{Stdout: writerFunc(func(b []byte) (int, error) {
		<-release
		total += len(b)
		return len(b), nil
	})})
	testkit.Eventually(t, "the tree to end", p.gone.Load)
	close(release)
	if err := p.Wait(); err != nil || total != 10000 {
		t.Fatalf("got %d bytes and %v", total, err)
	}
}

func TestFailedWriterIsReported(t *testing.T) {
	full := errors.New("full")
	p, _ := shell(t, "yes", Config{Stdout: writerFunc(func([]byte) (int, error) { return 0, full })})
	if err := p.Wait(); !errors.Is(err, full) {
		t.Fatalf("got %v", err)
	}
}

func TestKillEndsAndReapsTheWholeTree(t *testing.T) {
	for _, listed := range []bool{kernelListsChildren(), false} {
		Close()
		was := kernelListsChildren
		kernelListsChildren = func() bool { return listed }
		p, out := shell(t, family, Config{})
		bystander, _ := shell(t, "exec sleep 600", Config{})
		pids := printedPids(t, out, "pid", 4)
		testkit.Eventually(t, "five processes", func() bool { return len(p.Pids()) == 5 })
		p.Kill()
		<-p.Done()
		for _, pid := range pids {
			testkit.Eventually(t, "a sleeper to be reaped", func() bool { return groupOf(pid) == -1 })
		}
		if len(bystander.Pids()) != 1 {
			t.Error("another tree was harmed")
		}
		Close()
		<-bystander.Done()
		kernelListsChildren = was
	}
}

func TestExitKillsWhatIsLeftBehind(t *testing.T) {
	for range 50 { // the leftovers are caught at different stages of starting
		p, out := shell(t, "sleep 600 & echo pid $!; setsid sleep 600 & echo pid $!", Config{})
		if err := p.Wait(); err != nil {
			t.Fatal(err)
		}
		for _, pid := range printedPids(t, out, "pid", 2) {
			if alive(pid) {
				t.Fatalf("process %d outlived its tree", pid)
			}
		}
	}
}

func TestStopWaitsForTheWholeTree(t *testing.T) {
	p, out := shell(t, `sh -c 'trap "sleep 0.2; echo finished; exit" TERM; echo pid $$; while :; do sleep 0.05; done' & wait`, Config{})
	printed(t, out, "pid", 1)
	_ = p.Stop(t.Context())
	if !strings.Contains(out.String(), "finished") {
		t.Fatalf("the grandchild was cut short: %q", out)
	}
}

func TestStopKillsWhenTimeIsUp(t *testing.T) {
	p, out := shell(t, `sh -c 'trap "" TERM; echo pid $$; exec sleep 600' & wait`, Config{})
	pid := printedPids(t, out, "pid", 1)[0]
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		testkit.Eventually(t, "the command to end", func() bool { return !alive(p.Pid()) })
		cancel()
	}()
	if err := p.Stop(ctx); err == nil || alive(pid) {
		t.Fatalf("Stop() = %v, and the grandchild lives: %v", err, alive(pid))
	}
}

func TestReaperNeverTakesAStatus(t *testing.T) {
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			for range 20 {
				p, _ := shell(t, "true & exit 7", Config{})
				if err := p.Wait(); err == nil || err.Error() != "exit status 7" {
					t.Errorf("Wait() = %v", err)
				}
				if err := exec.Command("true").Run(); err != nil {
					t.Errorf("os/exec: %v", err)
				}
			}
		})
	}
	wg.Wait()
}

func TestMemoryCoversGrandchildren(t *testing.T) {
	p, _ := shell(t, `sh -c 'x=$(head -c 20000000 /dev/zero | tr "\0" x); while :; do :; done' & wait`, Config{})
	testkit.Eventually(t, "the grandchild's use", func() bool { return p.Memory() > 20e6 && len(p.Pids()) == 2 })
}

func TestNiceAndExpendable(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	p, out := shell(t, "cat <&3; nice; cat /proc/self/oom_score_adj", Config{Nice: 19, Expendable: true, ExtraFiles: []*os.File{r}})
	w.Close()
	if err := p.Wait(); err != nil || out.String() != "19\n1000\n" {
		t.Fatalf("got %q, %v", out, err)
	}
}

func TestNicenessIsRelativeWithOrWithoutTheProgram(t *testing.T) {
	own, err := exec.Command("nice").Output()
	if err != nil {
		t.Fatal(err)
	}
	want := fmt.Sprintln(min(numbers(strings.Fields(string(own)))[0]+3, maxNiceness))
	installed := findNice
	defer func() { findNice = installed }()
	for _, findNice = range []func() (string, error){installed, func() (string, error) { return "", exec.ErrNotFound }} {
		r, w, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		p, out := shell(t, "cat <&3; nice", Config{Nice: 3, ExtraFiles: []*os.File{r}})
		r.Close()
		w.Close()
		if err := p.Wait(); err != nil || out.String() != want {
			t.Errorf("got %q, %v; want %q", out, err, want)
		}
	}
}

func TestNothingOutlivesAKilledParent(t *testing.T) {
	for _, killWatchdog := range []bool{false, true} {
		cmd := exec.Command(os.Args[0])
		// The parent-death signal takes the first shell, so the family has another.
		cmd.Env = append(os.Environ(), "PARENT_OF=("+family+") & wait")
		parent := testkit.Start(t, cmd)
		pids := printedPids(t, &parent.Stdout, "pid", 4)
		dir := printed(t, &parent.Stdout, "dir", 1)[0]
		watchdog := printedPids(t, &parent.Stdout, "watchdog", 1)[0]
		if killWatchdog {
			_ = syscall.Kill(watchdog, syscall.SIGKILL)
			testkit.Eventually(t, "a new watchdog", func() bool {
				for _, pid := range childrenOf(cmd.Process.Pid) {
					// It ignores signals once it has begun to read.
					status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
					if pid != watchdog && bytes.Contains(status, []byte("4003\n")) {
						return true
					}
				}
				return false
			})
		}
		parent.Signal(syscall.SIGKILL)
		for _, pid := range append(pids, watchdog) {
			testkit.Eventually(t, "an orphan to be killed", func() bool { return !alive(pid) })
		}
		testkit.Eventually(t, "the directory to go", func() bool {
			_, err := os.Stat(dir)
			return errors.Is(err, os.ErrNotExist)
		})
	}
}

func BenchmarkStartAndWait(b *testing.B) {
	var out bytes.Buffer
	b.Run("child", func(b *testing.B) {
		for b.Loop() {
			p, err := Start(Config{Args: []string{"/bin/true"}, Stdin: strings.NewReader("x"), Stdout: &out, Nice: 10})
			if err != nil || p.Wait() != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("os/exec", func(b *testing.B) {
		for b.Loop() {
			cmd := exec.Command("/bin/true")
			cmd.Stdin, cmd.Stdout = strings.NewReader("x"), &out
			if err := cmd.Run(); err != nil {
				b.Fatal(err)
			}
		}
	})
}
