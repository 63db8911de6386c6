//go:build !amd64

package x86

import "github.com/skiff/skiff/kernels/cpu/internal/radix"

func loadNetwork([]byte) (*radix.Network, error) { return nil, checkExecutable() }

func loadFilter([]byte, uint64) (radix.Filter, error) { return nil, checkExecutable() }
