#include "textflag.h"

// func call(code *byte, operands *unsafe.Pointer, words, scratch *uint64)
//
// The frame is there for its stack check, as on amd64. Generated code keeps the stack pointer, R18 (the system's),
// R28 (the goroutine), R29 and R30.
TEXT ·call(SB), 0, $256-32
	MOVD code+0(FP), R3
	MOVD operands+8(FP), R0
	MOVD words+16(FP), R1
	MOVD scratch+24(FP), R2
	CALL (R3)
	RET

// macOS does not let a program read the length of a line from CTR_EL0, so this is shorter than any.
#define STEP 16

// func flush(code []byte)
TEXT ·flush(SB), NOSPLIT, $0-24
	MOVD code_base+0(FP), R0
	MOVD code_len+8(FP), R2
	ADD  R0, R2
	MOVD R0, R1

clean:
	DC  CVAU, R1
	ADD $STEP, R1
	CMP R2, R1
	BLO clean
	DSB $0b1011 // ISH

invalidate:
	WORD $0xd50b7520 // IC IVAU, R0
	ADD  $STEP, R0
	TST  $(16*STEP-1), R0
	BNE  next
	DSB  $0b1011 // on some of Apple's cores, macOS never lets more than 20 invalidations be under way

next:
	CMP R2, R0
	BLO invalidate
	DSB $0b1011
	ISB $0b1111
	RET
