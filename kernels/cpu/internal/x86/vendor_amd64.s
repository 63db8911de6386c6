#include "textflag.h"

// func cpuid(leaf uint32) (a, b uint32)
TEXT ·cpuid(SB), NOSPLIT, $0-16
	MOVL leaf+0(FP), AX
	CPUID
	MOVL AX, a+8(FP)
	MOVL BX, b+12(FP)
	RET
