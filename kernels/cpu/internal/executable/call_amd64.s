// func call(code *byte, operands *unsafe.Pointer, words, scratch *uint64)
//
// The stack check is where a loop of calls lets the collector stop the goroutine. The assembler
// would leave it out of a function with a small frame that calls nothing by name.
//
// Generated code is called by Go alone and calls nothing, so no system's C convention applies. It keeps
// RSP and RBP. Go restores R14 and X15 after a function in assembly, and its signal handlers rely on neither.
TEXT ·call(SB), 0, $256-32
	MOVQ code+0(FP), AX
	MOVQ operands+8(FP), DI
	MOVQ words+16(FP), SI
	MOVQ scratch+24(FP), DX
	CALL AX
	RET
