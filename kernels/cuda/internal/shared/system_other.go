//go:build nocuda || !((linux && (amd64 || arm64)) || (windows && amd64))

package shared

import "errors"

var errUnsupported = errors.New("CUDA needs a build for linux/amd64, linux/arm64 or windows/amd64, without the tag nocuda")

func load(string) (uintptr, error) { return 0, errUnsupported }

func lookup(uintptr, string) (uintptr, error) { return 0, errUnsupported }

func (*Library) file() string { return "" }

func call(uintptr, []uintptr) uintptr { panic(errUnsupported) } // load has refused
