// Package supervise keeps a set of web workers running within a container's
// budget.
//
// A [Plan] turns the container's limits into a number of workers and a share of
// memory for each. A [Supervisor] starts them, hands each to the proxy once it
// answers, and replaces those that crash, hang or outgrow their share. When the
// plan changes it adds or removes workers, one at a time. While long jobs have a backlog
// it runs more, at low priority (background.go). It knows the proxy only through the
// functions in its [Config].
//
// A worker runs a release, which is the app's directory and environment as a
// [Source] gave them at one moment. What each runtime needs is in runtimes.go.
//
// To find a hang, the supervisor connects to each worker every five seconds, sends
// nothing, and waits for the server to close the connection. No handler runs, and an
// event loop that is waiting on its database still answers. hang.go weighs a silence.
package supervise
