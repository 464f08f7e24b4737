//go:build !race

package brimtest

var buildFlags []string
