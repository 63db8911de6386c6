package ir

// Op is an operation. Formulas and kernels share the arithmetic ones; each has its own leaves.
type Op uint8

// Arithmetic. Operands have the type of the result, unless a comment says otherwise.
const (
	Literal Op = iota + 1 // a constant that is compiled into the kernel

	Add
	Sub
	Mul
	Div // an integer divided by 0 is 0
	Mod // Go's %, and 0 for a divisor of 0
	Min // propagates NaN
	Max // propagates NaN
	Neg
	Abs

	Sqrt
	Floor
	Round // to even
	Exp
	Expm1
	Log
	Log1p
	Tanh
	Sigmoid
	Sin
	Cos
	Erf
	NormalCDF // the share of the standard normal distribution that lies below x
	Pow
	FMA // a·b + c; a back end may round once or twice

	And // also of conditions, like Or, Xor and Not
	Or
	Xor
	Not
	ShiftLeft  // the count is read as unsigned, and may exceed the width, as in Go
	ShiftRight // arithmetic for a signed type
	OnesCount

	Less // comparisons take two numbers of one type, and give a condition
	LessEqual
	Equal
	NotEqual
	Where  // condition, if true, if false
	Rarely // a Where whose condition seldom holds, so that its first arm should cost nothing otherwise

	Widen  // only in kernels: the Float32 that the Float16 in a Uint32 stands for
	Narrow // the reverse, rounded to even

	Cast    // any number; integers wrap, a float saturates to an integer and NaN gives 0
	Bitcast // any number of the same size
)

// The leaves and structure of formulas. Node says which fields each uses.
const (
	View Op = iota + Bitcast + 1
	Const
	Index
	Offset
	Placeholder
	Take
	TakeAlong
	Reduce
	Rows
	Require
)

// The leaves and structure of kernels. Package kernel describes them.
const (
	Var Op = iota + Require + 1
	Param
	Load
	Clamp
	Loop

	// FirstPrivate is where a planner or a back end starts to number operations of its own.
	FirstPrivate
)

var opNames = [FirstPrivate]string{
	Literal: "literal", Add: "add", Sub: "sub", Mul: "mul", Div: "div", Mod: "mod", Min: "min", Max: "max",
	Neg: "neg", Abs: "abs", Sqrt: "sqrt", Floor: "floor", Exp: "exp", Expm1: "expm1", Log: "log", Tanh: "tanh",
	Sigmoid: "sigmoid", Pow: "pow", FMA: "fma", And: "and", Or: "or", Xor: "xor", Not: "not", ShiftLeft: "shiftLeft",
	ShiftRight: "shiftRight", OnesCount: "onesCount", Less: "less", LessEqual: "lessEqual", Equal: "equal",
	NotEqual: "notEqual", Where: "where", Rarely: "rarely", Cast: "cast", Bitcast: "bitcast",
	Round: "round", Log1p: "log1p", Sin: "sin", Cos: "cos", Erf: "erf", NormalCDF: "normalCDF", Widen: "widen", Narrow: "narrow",
	View: "view", Const: "const", Index: "index", Offset: "offset", Placeholder: "placeholder",
	Take: "take", TakeAlong: "takeAlong", Reduce: "reduce", Rows: "rows", Require: "require",
	Var: "var", Param: "param", Load: "load", Clamp: "clamp", Loop: "loop",
}

func (op Op) String() string {
	if op >= FirstPrivate {
		return "private"
	}
	return opNames[op]
}

// IsComparison reports whether op compares two numbers.
func (op Op) IsComparison() bool { return Less <= op && op <= NotEqual }
