package executable

import (
	"errors"
	"regexp"
)

// The bits of a macOS process's signing status under which only signed pages may run: CS_ENFORCEMENT and CS_RUNTIME.
const (
	enforced        = 0x1000
	hardenedRuntime = 0x10000
)

// checkSignature says whether macOS lets a process run pages that it has written. The entitlements are a property
// list in XML. That for just-in-time compilers is not enough, as it covers only pages mapped with MAP_JIT.
func checkSignature(status uint32, entitlements []byte) error {
	if status&(enforced|hardenedRuntime) == 0 {
		return nil
	}
	entitlements = regexp.MustCompile(`(?s)<!--.*?-->`).ReplaceAll(entitlements, nil)
	const granted = `<key>com\.apple\.security\.cs\.(allow-unsigned-executable-memory|disable-executable-page-protection)</key>\s*<true\s*/>`
	if regexp.MustCompile(granted).Match(entitlements) {
		return nil
	}
	return errors.New("this program is signed for the hardened runtime without the entitlement com.apple.security.cs.allow-unsigned-executable-memory")
}
