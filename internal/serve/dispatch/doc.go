// Package dispatch decides which request runs next, and on which worker.
//
// A request goes at once to the most responsive worker, unless there is evidence
// that it would wait inside. Then it waits here, where it can still be reordered,
// refused or given to another worker. There are three kinds of evidence:
//
//   - A worker has not shown that it took up what it was sent (target.go).
//   - More requests in flight on a route bring no more answers (saturation.go).
//   - The operator's ceiling is reached, or memory is running out (ceiling.go).
//
// Once requests wait, fairshare.go says whose turn it is, by the costs that cost.go
// learns for the routes of route.go. trend.go tells a flood from a burst or a busy
// load tool, and queue.go refuses accordingly.
//
// CPU time is divided at each of these levels in turn, and what one share does not use
// goes to the others: light and heavy requests, equally; standings, by weight; first
// path segments and then routes, equally; and callers, equally. Costs decide the order
// and the pace of a queue, but never cause one. A page that waits for a database and
// then renders shows its cost only afterwards, so at the start of an overload too many
// get in, once; pace.go then starts them as fast as the workers can render them.
//
// Jobs come in through lanes (lane.go), and run in what readers leave (jobs.go). They are
// the other way round from requests: one starts only on evidence that a worker is free
// (jobtarget.go) and that the app is keeping up (jobwindow.go). Long ones go to
// workers of their own, where there are any (background.go).
//
// The scheduler that joins these parts is a state machine with no clock and no I/O, so
// simulations drive it directly. Dispatcher adds the lock, the timer and the probes.
package dispatch
