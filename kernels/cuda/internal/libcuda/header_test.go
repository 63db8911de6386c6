//go:build linux && amd64 && !nocuda

package libcuda

import (
	"fmt"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/skiff/skiff/internal/backend/driver"
	"github.com/skiff/skiff/internal/testkit/toolkit"
	"github.com/skiff/skiff/kernels/cuda/internal/shared"
)

// preamble holds what a call through words assumes of a function.
const preamble = `
#include <cuda.h>
#include <cstddef>
#include <string_view>
#include <type_traits>
#define TEXT(name) #name
#define SYMBOL(name) std::string_view(TEXT(name))
template <class... T> constexpr bool takes_words(CUresult (*)(T...)) {
  return ((std::is_integral_v<T> || std::is_enum_v<T> || std::is_pointer_v<T>) && ...);
}
`

var versionSuffix = regexp.MustCompile(`_v\d$`)

// The order of arguments is left to the emulator, whose prototypes are checked against the same header.
func TestSymbolsAgreeWithTheToolkit(t *testing.T) {
	toolkit.Each(t, func(t *testing.T, k toolkit.Toolkit) {
		stub, err := shared.Load(filepath.Join(k.Lib, "stubs", "libcuda.so"))
		require.NoError(t, err)
		bound := reflect.ValueOf(bind(stub))
		require.NoError(t, stub.Err())

		var source strings.Builder
		for _, proc := range bound.Fields() {
			symbol := proc.FieldByName("Name").String()
			fmt.Fprintf(&source, "static_assert(SYMBOL(%s) == %q && takes_words(%[1]s));\n", versionSuffix.ReplaceAllString(symbol, ""), symbol)
		}
		k.CheckCPP(t, preamble+source.String())
	})
}

func TestConstantsAndLayoutsAgreeWithTheToolkit(t *testing.T) {
	var pool poolProperties
	var source strings.Builder
	for expression, value := range map[string]uintptr{
		"CUDA_ERROR_OUT_OF_MEMORY":                     driver.OutOfMemory,
		"CUDA_ERROR_STUB_LIBRARY":                      driver.StubLibrary,
		"CUDA_ERROR_NO_DEVICE":                         driver.NoDevice,
		"CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR": computeCapabilityMajor,
		"CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR": computeCapabilityMinor,
		"CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED":   memoryPoolsSupported,
		"CU_STREAM_NON_BLOCKING":                       streamNonBlocking,
		"CU_EVENT_DISABLE_TIMING":                      eventDisableTiming,
		"CU_MEM_ALLOCATION_TYPE_PINNED":                allocationPinned,
		"CU_MEM_LOCATION_TYPE_DEVICE":                  locationDevice,
		"CU_MEMPOOL_ATTR_RELEASE_THRESHOLD":            poolReleaseThreshold,
		"sizeof(CUdevice)":                             unsafe.Sizeof(driver.Device(0)),
		"sizeof(CUmemPoolProps)":                       unsafe.Sizeof(pool),
		"offsetof(CUmemPoolProps, allocType)":          unsafe.Offsetof(pool.allocationType),
		"offsetof(CUmemPoolProps, handleTypes)":        unsafe.Offsetof(pool.handleTypes),
		"offsetof(CUmemPoolProps, location.type)":      unsafe.Offsetof(pool.locationType),
		"offsetof(CUmemPoolProps, location.id)":        unsafe.Offsetof(pool.locationID),
	} {
		fmt.Fprintf(&source, "static_assert(%s == %d);\n", expression, value)
	}
	toolkit.Each(t, func(t *testing.T, k toolkit.Toolkit) { k.CheckCPP(t, preamble+source.String()) })
}
