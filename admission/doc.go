// Package admission limits how many jobs run at once, and steps the limit with
// CPU pressure: the share of time in which a runnable task waited for a CPU.
//
// No fixed count suits jobs whose cost varies. Too few leave CPUs idle while
// jobs wait on the network, and too many make every job slow and keep work from
// idle machines. A [Limiter] starts at its configured concurrency and, by
// default, only brakes from there, because idle CPU with work waiting is also
// what a slow origin looks like.
//
// The zero [Config] needs no tuning. The decision itself is [Rule.Step], a pure
// function.
package admission
