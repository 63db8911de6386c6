package expand

// pair is a number of twice the precision: high + low, where low is within a few ulp of high.
type pair struct{ high, low value }

// exactSum needs an a that is 0, or no smaller in magnitude than b.
func exactSum(a, b value) pair {
	sum := a.add(b)
	return pair{sum, a.sub(sum).add(b)}
}

// twoSum is exactSum for numbers of any size.
func twoSum(a, b value) pair {
	sum := a.add(b)
	fromB := sum.sub(a)
	return pair{sum, a.sub(sum.sub(fromB)).add(b.sub(fromB))}
}

func exactProduct(a, b value) pair {
	product := a.mul(b)
	return pair{product, a.fma(b, product.neg())}
}

// plusSmall adds a number of the order of p.low.
func (p pair) plusSmall(x value) pair { return pair{p.high, p.low.add(x)} }

// addedTo adds a number that is 0, or no smaller in magnitude than p.
func (p pair) addedTo(x value) pair { return exactSum(x, p.high).plusSmall(p.low) }

func (p pair) times(x value) pair {
	product := exactProduct(p.high, x)
	return pair{product.high, p.low.fma(x, product.low)}
}

func (p pair) timesPair(q pair) pair {
	product := p.times(q.high)
	return pair{product.high, p.high.fma(q.low, product.low)}
}
