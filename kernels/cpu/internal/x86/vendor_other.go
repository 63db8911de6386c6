//go:build !amd64

package x86

const isAMD = false
