// Package llvm runs LLVM's tools for arm64 on any host. The tests that use it have the build tag llvm.
//
// Only tests use it, and it may import any package.
package llvm

import (
	"encoding/hex"
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func run(t *testing.T, tool, input string, args ...string) string {
	t.Helper()
	path, err := exec.LookPath(tool + "-19")
	require.NoError(t, err, "this test needs Debian's llvm-19")
	var complaints strings.Builder
	command := exec.CommandContext(t.Context(), path, args...)
	command.Stdin, command.Stderr = strings.NewReader(input), &complaints
	output, err := command.Output()
	require.NoError(t, err, complaints.String())
	require.NotContains(t, complaints.String(), "invalid")
	return string(output)
}

// Assemble returns the machine code of a text without labels.
func Assemble(t *testing.T, text string) (code []byte) {
	t.Helper()
	listing := run(t, "llvm-mc", text, "-triple=aarch64", "-show-encoding")
	for _, match := range regexp.MustCompile(`encoding: \[(.*)\]`).FindAllStringSubmatch(listing, -1) {
		word, err := hex.DecodeString(strings.NewReplacer("0x", "", ",", "").Replace(match[1]))
		require.NoError(t, err)
		code = append(code, word...)
	}
	return code
}

// Disassemble returns a line for each instruction. All must belong to ARMv8.0.
func Disassemble(t *testing.T, code []byte) (lines []string) {
	t.Helper()
	listing := run(t, "llvm-mc", fmt.Sprintf("% #x", code), "-triple=aarch64", "-disassemble")
	for line := range strings.Lines(listing) {
		if line, _, _ = strings.Cut(line, "//"); !strings.Contains(line, ".text") {
			lines = append(lines, strings.Join(strings.Fields(line), " "))
		}
	}
	require.Len(t, lines, len(code)/4)
	return lines
}

// Cycles returns llvm-mca's estimate for one turn of a loop on a core, with all data in the first level of the cache.
func Cycles(t *testing.T, core string, loop []string) float64 {
	t.Helper()
	const turns = 200
	report := run(t, "llvm-mca", strings.Join(loop, "\n"), "-mtriple=aarch64", "-mcpu="+core, fmt.Sprint("-iterations=", turns), "-all-views=false", "-summary-view")
	match := regexp.MustCompile(`Total Cycles: *(\d+)`).FindStringSubmatch(report)
	require.NotNil(t, match, report)
	cycles, err := strconv.ParseFloat(match[1], 64)
	require.NoError(t, err)
	return cycles / turns
}
