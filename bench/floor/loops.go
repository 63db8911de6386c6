package main

// The loops that several jobs share. Each slices its operands so that the compiler drops the bounds checks.

type float interface{ float32 | float64 }

func row[T any](matrix []T, i, width int) []T { return matrix[i*width:][:width] }

func sum(x []float32) (total float32) {
	for _, v := range x {
		total += v
	}
	return total
}

func dot[T float](x, y []T) (total T) {
	y = y[:len(x)]
	for i, v := range x {
		total += v * y[i]
	}
	return total
}

func squaredDistance(x, y []float32) (total float32) {
	y = y[:len(x)]
	for i, v := range x {
		d := v - y[i]
		total += d * d
	}
	return total
}

// add is to += x.
func add(to, x []float32) {
	x = x[:len(to)]
	for i := range to {
		to[i] += x[i]
	}
}

// addScaled is to += factor·x.
func addScaled[T float](to, x []T, factor T) {
	x = x[:len(to)]
	for i := range to {
		to[i] += factor * x[i]
	}
}

// scale is to = factor·x.
func scale(to, x []float32, factor float32) {
	x = x[:len(to)]
	for i := range to {
		to[i] = factor * x[i]
	}
}

// sumRows adds up the rows of x, which are as wide as to.
func sumRows(to, x []float32) {
	clear(to)
	for ; len(x) > 0; x = x[len(to):] {
		add(to, x)
	}
}
