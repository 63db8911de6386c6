//go:build linux || darwin || windows

package executable

import (
	"bytes"
	"runtime"
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMappedCodeIsACopyThatCannotBeWritten(t *testing.T) {
	require.NoError(t, CheckFor(runtime.GOARCH))
	want := bytes.Repeat([]byte{1, 2, 3}, 30000)
	code, err := Map(want)
	require.NoError(t, err)
	assert.Equal(t, want, code.pages)

	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	assert.Panics(t, func() { code.pages[0] = 0 })
	runtime.KeepAlive(code)
}

func TestTheHardenedRuntimeNeedsAnEntitlement(t *testing.T) {
	const linkerSigned, hardened = 0x22020201, 0x22011311
	entry := func(name, value string) string {
		return "\n\t<key>com.apple.security.cs." + name + "</key>\n\t<" + value + "/>"
	}
	unsigned := entry("allow-unsigned-executable-memory", "true")
	for _, c := range []struct {
		status  uint32
		entries string
		allowed bool
	}{
		{0, "", true},
		{linkerSigned, "", true},
		{hardened, "", false},
		{enforced, "", false},
		{hardenedRuntime, "", false},
		{hardened, entry("allow-jit", "true"), false},
		{hardened, entry("allow-unsigned-executable-memory", "false") + entry("allow-jit", "true"), false},
		{hardened, "<!--" + unsigned + "-->", false},
		{hardened, entry("allow-jit", "true") + unsigned, true},
		{hardened, entry("disable-executable-page-protection", "true"), true},
	} {
		err := checkSignature(c.status, []byte("\xfa\xde\x71\x71\x00\x00\x01\x00<plist><dict>"+c.entries+"</dict></plist>\x00\x00"))
		assert.Equal(t, c.allowed, err == nil, "status %#x with %q", c.status, c.entries)
	}
}
