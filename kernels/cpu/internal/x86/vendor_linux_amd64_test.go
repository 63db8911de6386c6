package x86

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheProcessorIsTheOneThatLinuxReports(t *testing.T) {
	info, err := os.ReadFile("/proc/cpuinfo")
	require.NoError(t, err)
	require.Equal(t, strings.Contains(string(info), "AuthenticAMD"), isAMD)
	require.Contains(t, string(info), fmt.Sprintf("cpu family\t: %d\n", family))
}
