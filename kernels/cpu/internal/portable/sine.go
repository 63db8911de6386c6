package portable

import (
	"math"
	"math/big"

	"github.com/skiff/skiff/kernels/cpu/internal/circle"
)

// sin and cos reduce the angle themselves, because package math loses digits near the multiples of π/2.

func sin(x float64) float64 { return math.Copysign(1, x) * turned(math.Abs(x), 0) }
func cos(x float64) float64 { return turned(math.Abs(x), 1) }

// turned is the sine of an angle that is not negative, plus some quarter turns.
func turned(x float64, quarters uint) float64 {
	if !isFinite(x) {
		return math.NaN()
	}
	r, turns := reduceAngle(x)
	turns += quarters
	function := [...]func(float64) float64{math.Sin, math.Cos}[turns&1]
	return function(r) * (1 - float64(turns&2))
}

// reduceAngle returns what is left of x after the nearest whole number of quarter turns, and that number's last bits.
func reduceAngle(x float64) (r float64, turns uint) {
	if x <= circle.Near {
		n := math.RoundToEven(x * (2 / math.Pi))
		return math.FMA(-n, circle.Low, math.FMA(-n, circle.Middle, math.FMA(-n, circle.High, x))), uint(n)
	}
	fraction, exponent := math.Frexp(x)
	point := uint(circle.Digits + 53 - exponent)
	product := new(big.Int).Mul(big.NewInt(int64(fraction*0x1p53)), circle.QuartersPerRadian())
	whole := new(big.Int).Rsh(product, point)
	whole.Add(whole, big.NewInt(int64(product.Bit(int(point)-1))))
	turns = whole.Bit(1)<<1 | whole.Bit(0)
	rest := new(big.Float).SetInt(product.Sub(product, whole.Lsh(whole, point)))
	left, _ := rest.SetMantExp(rest, -int(point)).Float64()
	return math.FMA(left, circle.High, left*circle.Middle), turns
}
