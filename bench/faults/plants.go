package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"log"
	"net/http"
	"slices"
	"strings"

	"github.com/brim/brim/bench/internal/harness"
	"github.com/brim/brim/internal/hub/wire"
)

// A plant is a bug put into a running fleet, to show that the suite can fail.
// The programs are the real ones: the bug is in the tap, or in the database.
type plant struct {
	name   string
	breach breach
	start  setup
	tamper tampering
	script func(*fleet) error
}

var plants = []plant{
	{"only the first chunk of a group is stored", chunkLost, withWorkers(onSQLite), onAppend(func(body []byte) []byte {
		return body[:bytes.IndexByte(body, '\n')+1]
	}), someWork},
	{"some jobs go to another queue", jobLost, withWorkers(onSQLite), misplaceJobs, someWork},
	{"a retry is not known for one", chunkRepeated, withWorkers(onSQLite), forgetProducers, (*fleet).dropReplies},
	{"a group is stored backwards", chunkReordered, withWorkers(onSQLite), onAppend(func(body []byte) []byte {
		lines := slices.Collect(bytes.Lines(body))
		slices.Reverse(lines)
		return bytes.Join(lines, nil)
	}), someWork},
	{"the promoted standby was asynchronous", vanished, withWorkers(onPostgres), nil, promoteAsynchronous},
	{"a first success is accepted and forgotten", completedTwice, withWorkers(onSQLite), forgetSuccesses, someWork},
	{"half of a job's output is stored", partialOutput, withWorkers(onSQLite), halveOutputs, someWork},
}

var appPlants = []plant{
	{"a broken reply from the app counts as whole", cutLooksWhole, withOuterHub(1), onResults(func(r *wire.Result) {
		if r.Outcome == wire.Retry {
			r.Outcome, r.Error, r.Delay = wire.Succeed, "", 0
		}
	}), untilCaught(cutLooksWhole, killAppWorker)},
	{"a reader that resumes is sent everything again", answerMixed, withOuterHub(1), func(r *http.Request, body []byte) []byte {
		r.Header.Del("Last-Event-ID")
		return body
	}, untilCaught(answerMixed, cutClients)},
}

// untilCaught repeats a fault, since a plant shows only if it strikes in mid-answer.
func untilCaught(kind breach, fault fault) func(*fleet) error {
	return func(f *fleet) (err error) {
		const tries = 20
		random, caught := f.newRandom(), false
		for i := 0; i < tries && !caught && err == nil; i++ {
			err = f.strikeOnce(fault, random)
			f.record(func() { caught = len(f.check()[kind]) > 0 })
		}
		return err
	}
}

// catchPlants fails unless the checker names the breach that each plant causes.
func catchPlants(ctx context.Context, plants []plant) error {
	table := harness.NewTable("Planted bug", "Caught as", "Cases", "The first")
	for _, p := range plants {
		log.Print("  ", p.name)
		h, err := trial(ctx, p.start, p.tamper, p.script)
		cases := h.check()[p.breach]
		if err == nil && len(cases) == 0 {
			err = errors.New("the checker missed it")
		}
		if err != nil {
			return h.keepIf(fmt.Errorf("%s: %w", p.name, err))
		}
		table.Add(p.name, p.breach, len(cases), cases[0])
	}
	fmt.Println(table)
	return nil
}

func someWork(f *fleet) error {
	return f.untilRecorded("some jobs to finish", func() bool { return len(f.Sightings) >= 30 })
}

func onAppend(change func(body []byte) []byte) tampering {
	return func(r *http.Request, body []byte) []byte {
		if strings.HasPrefix(r.URL.Path, "/v1/stream/faults/") {
			return change(body)
		}
		return body
	}
}

func halveOutputs(r *http.Request, body []byte) []byte {
	appends, err := wire.ParseAppends(body)
	if r.URL.Path != wire.AppendsPath || err != nil {
		return body
	}
	var halved bytes.Buffer
	for _, a := range appends {
		a.Data = a.Data[:(len(a.Data)+1)/2]
		a.AddTo(&halved)
	}
	return halved.Bytes()
}

func misplaceJobs(r *http.Request, body []byte) []byte {
	if strings.HasSuffix(r.URL.Path, "/jobs") && crc32.ChecksumIEEE(body)%2 == 0 {
		r.URL.Path = "/v1/queue/elsewhere/jobs"
	}
	return body
}

func forgetProducers(r *http.Request, body []byte) []byte {
	for _, name := range []string{"Producer-Id", "Producer-Epoch", "Producer-Seq"} {
		r.Header.Del(name)
	}
	return body
}

var forgetSuccesses = onResults(func(r *wire.Result) {
	if strings.HasPrefix(r.Lease, "1-") {
		r.Outcome = wire.Release
	}
})

func onResults(change func(*wire.Result)) tampering {
	return func(_ *http.Request, body []byte) []byte {
		var fields map[string]json.RawMessage
		var results []wire.Result
		if json.Unmarshal(body, &fields) != nil || json.Unmarshal(fields["results"], &results) != nil {
			return body
		}
		for i := range results {
			change(&results[i])
		}
		fields["results"], _ = json.Marshal(results) // Both came from JSON.
		body, _ = json.Marshal(fields)
		return body
	}
}

// promoteAsynchronous is the fault "promote the standby" with one setting wrong.
func promoteAsynchronous(f *fleet) error {
	err := f.database.primary.Exec("postgres", `ALTER SYSTEM SET synchronous_standby_names = ''`, `SELECT pg_reload_conf()`)
	if err != nil {
		return err
	}
	return f.failOver(f.awaitProgress)
}
