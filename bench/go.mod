module github.com/brim/brim/bench

go 1.26.0

replace github.com/brim/brim => ../

require (
	github.com/prometheus/procfs v0.23.0
	github.com/brim/brim v0.0.0
)

require (
	golang.org/x/sync v0.25.0 // indirect
	golang.org/x/sys v0.50.0 // indirect
)
