package store

import (
	"bytes"
	"context"
	"errors"

	"github.com/brim/brim/internal/hub/wire"
)

// Producer identifies one request of an idempotent producer.
type Producer struct {
	ID         string
	Epoch, Seq int64
}

// Append is a request to add to a stream, close it, or both.
type Append struct {
	Stream      string
	ContentType string
	Data        []byte // the store may change it, and keeps it until Append returns
	Close       bool
	Failure     string   // with Close, why the stream ends before it is complete
	WriterSeq   string   // if set, it must sort after the last one that the stream took
	Producer    Producer // optional
}

// Appended is the state of a stream after an Append, even a refused one.
type Appended struct {
	Tail      Offset
	Closed    bool
	Failure   string
	Duplicate bool     // the producer had made this request before
	Producer  Producer // the last request taken from it; Seq is -1 if none was
}

// ErrSequenceGap is in the Conflict that a producer gets for skipping a request.
var ErrSequenceGap = errors.New("a request is missing")

// Append returns once the data, and the producer's state with it, is durable.
func (s *Store) Append(ctx context.Context, request Append) (Appended, error) {
	op, err := newAppendOp(request)
	if err != nil {
		return Appended{}, err
	}
	return op.outcome(s.commit(ctx, op, len(op.Data)))
}

// AppendAll is Append for several requests at once, each of which has its own result and error.
func (s *Store) AppendAll(ctx context.Context, appends []Append) ([]Appended, []error) {
	results, errs := make([]Appended, len(appends)), make([]error, len(appends))
	requests, places := make([]*request, 0, len(appends)), make([]int, 0, len(appends))
	for i, a := range appends {
		var op *appendOp
		if op, errs[i] = newAppendOp(a); errs[i] == nil {
			requests, places = append(requests, newRequest(ctx, op, len(op.Data))), append(places, i)
		}
	}
	s.commits.submit(requests...)
	for i, r := range requests {
		results[places[i]], errs[places[i]] = r.op.(*appendOp).outcome(s.await(r))
	}
	return results, errs
}

func newAppendOp(request Append) (*appendOp, error) {
	op := &appendOp{Append: request}
	if err := errors.Join(CheckName(op.Stream), checkText("Producer-Id", op.Producer.ID, maxLabel)); err != nil {
		return nil, err
	}
	switch {
	case len(op.WriterSeq) > maxLabel:
		return nil, Errorf(Invalid, "Stream-Seq must be at most %d bytes", maxLabel)
	case len(op.Data) == 0 && !op.Close:
		return nil, Errorf(Invalid, "the body is empty; send some data, or Stream-Closed: true to close the stream")
	case len(op.Data) > 0 && op.ContentType == "":
		return nil, Errorf(Invalid, "an append needs a Content-Type, the same as the stream's")
	case len(op.Data) > 0 && IsJSON(op.ContentType):
		op.Data, op.badData = splitMessages(op.Data)
		if op.badData == nil && len(op.Data) == 0 {
			op.badData = Errorf(Invalid, "an empty array appends nothing; send [[]] to append one as a message")
		}
	}
	op.hasBody = len(request.Data) > 0
	// A job's output closes when its attempt ends, even if its writer asks sooner.
	op.Close = op.Close && !isOutput(op.Stream)
	return op, nil
}

// outcome returns what the caller is told, given the error of the commit.
func (op *appendOp) outcome(err error) (Appended, error) {
	if kind := KindOf(err); err != nil && kind != Conflict && kind != Forbidden {
		// Only those two refusals come with the stream's state. After any other error
		// the result may describe a group that did not commit.
		return Appended{}, err
	}
	return op.result, err
}

type appendOp struct {
	Append
	hasBody bool
	badData error // held back, since the protocol reports a missing or closed stream first
	result  Appended
}

func (op *appendOp) plan(tx *tx) {
	if isOutput(op.Stream) {
		tx.jobs.planOutput(tx, op.Stream)
	}
	tx.wantStream(op.Stream)
	if op.Producer.ID != "" {
		tx.streams.wantedProducers = append(tx.streams.wantedProducers, wantedProducer{op.Stream, op.Producer.ID})
	}
}

func (op *appendOp) apply(tx *tx) error {
	op.result = Appended{}
	r := tx.stream(op.Stream)
	if isOutput(op.Stream) {
		switch state := tx.jobs.output(tx, op.Stream); {
		case state == outputEnded:
			op.result = Appended{Tail: asOutput(op.Stream, r, state).describe().Tail, Closed: true}
			return Errorf(Conflict, "the attempt that %q belongs to has ended or lost its lease, so it takes no more output", op.Stream)
		case state == outputAbsent || r == nil:
			r = asOutput(op.Stream, r, state)
		}
	}
	if err := r.usable(op.Stream, tx.moment); err != nil {
		return err
	}
	op.result = Appended{Tail: r.offset(r.tail), Closed: r.state != streamOpen, Failure: r.failure}
	if done, err := op.check(tx, r); done || err != nil {
		return err
	}

	if r.id == 0 { // These are the first bytes of a job's output.
		r = tx.outputRow(op.Stream, wire.HandlerType(op.ContentType))
	}
	tx.appendBytes(r, op.Data)
	tx.keepAlive(r)
	if op.WriterSeq != "" {
		r.writerSeq = []byte(op.WriterSeq)
	}
	if op.Producer.ID != "" {
		tx.setProducer(r, op.Producer)
	}
	if op.Close {
		r.state = streamClosed
		if op.Producer.ID != "" {
			r.state = streamClosedByProducer
		}
		tx.mark(r, changedTail)
		if r.failure = op.Failure; r.failure != "" {
			tx.mark(r, changedLife)
		}
	}
	op.result = Appended{Tail: r.offset(r.tail), Closed: op.Close, Failure: r.failure, Producer: op.Producer}
	return nil
}

// check applies the protocol's rules in the order that it gives them. done
// means that the request succeeds with nothing to do.
func (op *appendOp) check(tx *tx, r *streamRow) (done bool, err error) {
	if r.state != streamOpen {
		if r.state == streamClosedByProducer && r.producer == op.Producer {
			op.result.Duplicate, op.result.Producer = true, r.producer
			return true, nil
		}
		if !op.hasBody && op.Producer.ID == "" { // Closing twice does no harm.
			return true, nil
		}
		return false, errClosed(r.name)
	}
	if op.hasBody && op.ContentType != r.contentType && MediaType(op.ContentType) != MediaType(r.contentType) {
		return false, Errorf(Conflict, "the stream %q holds %s, not %.256s; send that Content-Type", r.name, r.contentType, op.ContentType)
	}
	if op.badData != nil {
		return false, op.badData
	}
	if op.Producer.ID != "" {
		if err := op.checkProducer(tx, r); err != nil || op.result.Duplicate {
			return op.result.Duplicate, err
		}
	}
	if op.WriterSeq != "" && bytes.Compare([]byte(op.WriterSeq), r.writerSeq) <= 0 {
		return false, Errorf(Conflict, "Stream-Seq %q does not sort after the last one, %q", op.WriterSeq, r.writerSeq)
	}
	return false, nil
}

func (op *appendOp) checkProducer(tx *tx, r *streamRow) error {
	p := op.Producer
	last, known := tx.producer(r, p.ID)
	if !known {
		last = Producer{p.ID, p.Epoch, -1}
	}
	op.result.Producer = last
	switch {
	case p.Epoch < last.Epoch:
		return Errorf(Forbidden, "epoch %d of producer %q has been replaced by epoch %d", p.Epoch, p.ID, last.Epoch)
	case p.Epoch > last.Epoch && p.Seq != 0:
		return Errorf(Invalid, "a new epoch must start at Producer-Seq 0, not %d", p.Seq)
	case p.Epoch > last.Epoch: // A new epoch starts afresh.
	case p.Seq <= last.Seq:
		op.result.Duplicate = true
	case p.Seq > last.Seq+1:
		return Errorf(Conflict, "%w: producer %q sent %d, but %d comes next", ErrSequenceGap, p.ID, p.Seq, last.Seq+1)
	}
	return nil
}

func errClosed(name string) error {
	return Errorf(Conflict, "the stream %q is closed; write to a new one, or delete it first", name)
}
