//go:build nocuda || !(linux && (amd64 || arm64))

package shared

// KeepSignalHandlers has an effect on Linux only.
func (*Library) KeepSignalHandlers() error { return nil }
