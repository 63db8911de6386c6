// Package circle holds π to the many digits that the sine of a huge angle needs.
//
// It may import the rest of kernels/cpu, internal/backend and internal/core.
package circle

import (
	"math"
	"math/big"
	"sync"
)

// Digits is the number of binary digits after the point in QuartersPerRadian.
// The largest float64 moves 1024 of them before it, and its remainder may then start with some 60 zeros.
const Digits = 1280

// QuartersPerRadian returns 2/π, times 2 to the power Digits. Callers must not change it.
var QuartersPerRadian = sync.OnceValue(func() *big.Int {
	// π/2 = Σ k!/(2k+1)!!, whose terms more than halve each time.
	const working = Digits + 32
	one := big.NewInt(1)
	quarter, term := new(big.Int), new(big.Int).Lsh(one, working)
	for k := int64(1); term.Sign() != 0; k++ {
		quarter.Add(quarter, term)
		term.Quo(term.Mul(term, big.NewInt(k)), big.NewInt(2*k+1))
	}
	return quarter.Quo(new(big.Int).Lsh(one, working+Digits), quarter)
})

// A quarter turn, π/2, is the sum of these three float64.
const (
	High   = 0x1.921fb54442d18p0
	Middle = 0x1.1a62633145c07p-54
	Low    = math.Pi/2 - High - Middle
)

// Near is the angle up to which subtracting multiples of those three leaves all the digits of a float64.
const Near = 0x1p32
