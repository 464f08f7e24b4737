package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/brim/brim/bench/internal/harness"
	"github.com/brim/brim/bench/internal/jobload"
	"github.com/brim/brim/bench/internal/load"
	"github.com/brim/brim/bench/internal/peer"
)

var pace = flag.Int("pace", 50, "chats: the `milliseconds` from one token to the next")

const (
	fewChats, manyChats = 32, 1000
	// chatPatience is how much longer than its tokens take a reader waits for a chat.
	chatPatience = 30 * time.Second
)

// arrivals is one way for chats to come.
type arrivals struct {
	name   string
	tokens int
	burst  int // chats that arrive together, or none for a steady arrival
	rounds int // each begins when the last has ended
}

// asking is how a caller gets a chat's answer from one kind of server.
type asking func(*jobload.Caller, context.Context, jobload.Question, *jobload.Reading) error

func chats(ctx context.Context) error {
	table := harness.NewTable("Chats", "Server", "Asked", "Whole", "Refused", "Cut or wrong", "Most open",
		"First token, p50", "p99", "Longest gap, p50", "p99", "Last token late by, p99", "Server's CPUs", "Generator's")
	server, err := serveJobs(ctx, jobload.ChatRoute)
	if err != nil {
		return err
	}
	offerChats(ctx, "brim", server, (*jobload.Caller).AskAndListen, table)
	if *withPeers && !*quick {
		if server, err = peer.PlainCluster.Start(ctx, jobload.App); err != nil {
			return err
		}
		offerChats(ctx, "node:cluster, no queue", server, (*jobload.Caller).AskDirectly, table)
	}
	fmt.Println(table)
	return nil
}

// offerChats adds a row for each kind of arrival, and then stops the server.
func offerChats(ctx context.Context, name string, server *peer.Server, ask asking, table *harness.Table) {
	defer server.Stop()
	const shortAnswer = 20
	longAnswer := size(200, 80)
	for _, a := range []arrivals{
		{"32 in one burst, on a new server", shortAnswer, fewChats, 1},
		{"32 in one burst", shortAnswer, fewChats, size(10, 2)},
		{"1,000 in one burst", longAnswer, manyChats, 1},
		{"Steady, with 1,000 open", longAnswer, 0, 1},
	} {
		log.Printf("%s: %s", a.name, name)
		room := &chatRoom{addr: server.Addr, ask: ask, chat: jobload.Chat{Tokens: a.tokens, Pace: *pace}}
		cpu, own, began := server.CPU(), harness.SelfCPU(), time.Now()
		all := room.offer(ctx, a)
		elapsed := time.Since(began).Seconds()
		if err := all.Err(); err != nil {
			log.Print("the first that failed: ", err)
		}
		table.Add(a.name, name, len(all.Samples), all.Count(load.Served), all.Count(load.Refused),
			all.Count(load.Failed)+all.Count(load.Left), room.mostOpen,
			all.FirstByte(50), all.FirstByte(99), harness.Percentile(room.gaps, 50), harness.Percentile(room.gaps, 99),
			max(0, all.Latency(99)-room.chat.Length()),
			server.CPU().Sub(cpu).Total.Seconds()/elapsed, (harness.SelfCPU()-own).Seconds()/elapsed)
	}
}

// chatRoom is the callers of one row.
type chatRoom struct {
	addr string
	ask  asking
	chat jobload.Chat

	mu             sync.Mutex
	open, mostOpen int             // chats that have been asked for and have not ended
	gaps           []time.Duration // the longest of each whole chat
}

// chatsAsked keeps names apart, since the app takes a repeated name for a retry.
var chatsAsked atomic.Int64

func (r *chatRoom) offer(ctx context.Context, a arrivals) load.Tally {
	length := r.chat.Length()
	flow := load.Flow{Visit: r.visit, Burst: a.burst, Patience: length + chatPatience}
	from, to := time.Duration(0), load.BurstWidth
	if a.burst == 0 {
		// The count begins once the first chats are ending, when the room is full.
		flow.Rate, from, to = manyChats/length.Seconds(), length, length+length/2
	}
	var rounds []load.Tally
	for round := range a.rounds {
		run := load.Start(ctx, r.addr, *seed+uint64(round), flow)
		rounds = append(rounds, run.Count(from, to)...)
		run.Stop()
	}
	return load.Sum(rounds)
}

// visit is one chat, from a browser that has no connection yet.
func (r *chatRoom) visit(ctx context.Context, _ *load.Client, id int) load.Reply {
	r.count(+1)
	defer r.count(-1)
	caller := jobload.NewCaller(r.addr)
	defer caller.Close()
	chat := r.chat
	chat.Name = fmt.Sprintf("%x-%d", id, chatsAsked.Add(1))
	var reading jobload.Reading
	err := r.ask(caller, ctx, jobload.Question{Chat: chat}, &reading)
	if err == nil {
		err = reading.Check(chat)
	}
	refusal, _ := errors.AsType[*jobload.StatusError](err)
	switch {
	case err == nil:
		r.mu.Lock()
		defer r.mu.Unlock()
		r.gaps = append(r.gaps, reading.LongestGap)
		return load.Reply{Outcome: load.Served, Began: reading.Began}
	case refusal != nil && (refusal.Status == http.StatusServiceUnavailable || refusal.Status == http.StatusTooManyRequests):
		return load.Reply{Outcome: load.Refused, Err: err}
	}
	return load.Reply{Outcome: load.Failed, Err: err}
}

func (r *chatRoom) count(change int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open += change
	r.mostOpen = max(r.mostOpen, r.open)
}
