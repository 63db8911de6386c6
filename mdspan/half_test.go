package mdspan_test

import (
	"errors"
	"fmt"
	"math"
	"testing"

	"github.com/skiff/skiff/mdspan"
)

func TestHalves(t *testing.T) {
	t.Run("Float16", func(t *testing.T) { checkHalf(t, mdspan.ToFloat16, 10, 15) })
	t.Run("BFloat16", func(t *testing.T) { checkHalf(t, mdspan.ToBFloat16, 7, 127) })
}

// checkHalf checks every value of a format, and the numbers at and beside the middle between it and the next.
func checkHalf[H interface {
	~uint16
	Float32() float32
}](t *testing.T, narrow func(float64) H, fraction, bias int) {
	infinity := H(2*bias+1) << fraction
	value := func(h H) float64 {
		exponent, significand := int(h>>fraction), float64(h&(1<<fraction-1))
		if exponent > 0 {
			significand += math.Ldexp(1, fraction)
		}
		return math.Ldexp(significand, max(exponent, 1)-bias-fraction)
	}
	for sign, factor := range map[H]float64{0: 1, 1 << 15: -1} {
		narrows := func(x float64, want H) {
			if got := narrow(factor * x); got != sign|want {
				t.Fatalf("%x narrows to %#x, want %#x", factor*x, uint16(got), uint16(sign|want))
			}
		}
		for h := range infinity {
			if got, want := float64((sign | h).Float32()), factor*value(h); math.Float64bits(got) != math.Float64bits(want) {
				t.Fatalf("%#x widens to %v, want %v", uint16(sign|h), got, want)
			}
			middle := (value(h) + value(h+1)) / 2
			narrows(value(h), h)
			narrows(math.Nextafter(middle, 0), h)
			narrows(middle, h+h&1)
			narrows(math.Nextafter(middle, math.Inf(1)), h+1)
		}
		narrows(math.SmallestNonzeroFloat64, 0)
		narrows(math.MaxFloat64, infinity)
		narrows(factor*float64((sign|infinity).Float32()), infinity)
		for h := infinity + 1; h < 1<<15; h++ {
			if !math.IsNaN(float64((sign | h).Float32())) {
				t.Fatalf("%#x does not widen to NaN", uint16(sign|h))
			}
		}
	}
	if h := narrow(math.Float64frombits(0x7ff0000000000001)); h <= infinity {
		t.Errorf("a NaN with only its last bit set narrows to %#x", uint16(h))
	}
}

func TestDataRefusesWhatIsNotASlice(t *testing.T) {
	m := mdspan.Of(make([]int32, 6), 2, 3)
	for name, v := range map[string]mdspan.View[int32]{
		"transposed": m.Transpose(), "with gaps": m.Slice(1, 0, 2), "failed": m.Reshape(5), "absent": {},
	} {
		if data, err := v.Data(); data != nil || !errors.Is(err, mdspan.ErrShape) {
			t.Errorf("%s: got %v and %v, want ErrShape", name, data, err)
		}
	}
	if data, err := m.Slice(0, 1, 1).Data(); len(data) != 0 || err != nil {
		t.Errorf("empty: got %v and %v", data, err)
	}
}

func ExampleFloat16() {
	x := []mdspan.Float16{mdspan.ToFloat16(1), mdspan.ToFloat16(2049), mdspan.ToFloat16(1e5)}
	fmt.Println(mdspan.Of(x), x[0].Float32()+1)
	fmt.Println(mdspan.Float16(1)) // a bit pattern
	// Output:
	// [1 2048 +Inf] 2
	// 5.9604645e-08
}

func ExampleBFloat16() {
	fmt.Println(mdspan.ToBFloat16(259), mdspan.ToBFloat16(1e5))
	// Output: 260 99840
}

func ExampleView_Data() {
	m := mdspan.Of([]int32{1, 2, 3, 4, 5, 6}, 2, 3)
	row, err := m.Select(0, 1).Data()
	row[0] = 40
	fmt.Println(row, err, m)
	// Output: [40 5 6] <nil> [[1 2 3] [40 5 6]]
}

func ExampleArray() {
	for _, a := range []mdspan.Array{mdspan.Of(make([]float32, 6), 2, 3), mdspan.Of([]int8{1})} {
		fmt.Println(a.Extents(), a.Err())
	}
	// Output:
	// [2 3] <nil>
	// [1] <nil>
}
