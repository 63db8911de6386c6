//go:build !amd64

package x86

const isAMD, family = false, 0
