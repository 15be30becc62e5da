#include "textflag.h"

// The first slice of each function is a whole number of 128-byte blocks, and not empty.

// SUM_LANES leaves the sum of Y0's four lanes in AX.
#define SUM_LANES \
	VEXTRACTI128 $1, Y0, X1 \
	VPADDQ       X1, X0, X0 \
	VPSRLDQ      $8, X0, X1 \
	VPADDQ       X1, X0, X0 \
	VMOVQ        X0, AX     \
	VZEROUPPER

// func countOnesAVX512(b []byte) int
TEXT ·countOnesAVX512(SB), NOSPLIT, $0-32
	MOVQ   b_base+0(FP), SI
	MOVQ   b_len+8(FP), CX
	VPXORQ Z0, Z0, Z0

block:
	VPOPCNTQ (SI), Z1
	VPOPCNTQ 64(SI), Z2
	VPADDQ   Z1, Z2, Z1
	VPADDQ   Z1, Z0, Z0
	ADDQ     $128, SI
	SUBQ     $128, CX
	JNZ      block

	VEXTRACTI64X4 $1, Z0, Y1
	VPADDQ        Y1, Y0, Y0
	SUM_LANES
	MOVQ AX, ret+24(FP)
	RET

// COUNT adds the ones in each of 32 bytes to that byte of Y1. It looks both halves of a byte up in Y14.
#define COUNT(at) \
	VMOVDQU at(SI), Y2  \
	VPSRLW  $4, Y2, Y3  \
	VPAND   Y15, Y2, Y2 \
	VPAND   Y15, Y3, Y3 \
	VPSHUFB Y2, Y14, Y2 \
	VPSHUFB Y3, Y14, Y3 \
	VPADDB  Y2, Y3, Y2  \
	VPADDB  Y2, Y1, Y1

// func countOnesAVX2(b []byte) int
TEXT ·countOnesAVX2(SB), NOSPLIT, $0-32
	MOVQ           b_base+0(FP), SI
	MOVQ           b_len+8(FP), CX
	VBROADCASTI128 nibbleOnes<>(SB), Y14
	VPBROADCASTB   lowNibble<>(SB), Y15
	VPXOR          Y0, Y0, Y0
	VPXOR          Y13, Y13, Y13

block:
	VPXOR   Y1, Y1, Y1
	COUNT(0)
	COUNT(32)
	COUNT(64)
	COUNT(96)
	VPSADBW Y13, Y1, Y1
	VPADDQ  Y1, Y0, Y0
	ADDQ    $128, SI
	SUBQ    $128, CX
	JNZ     block
	SUM_LANES
	MOVQ AX, ret+24(FP)
	RET

DATA nibbleOnes<>+0(SB)/8, $0x0302020102010100
DATA nibbleOnes<>+8(SB)/8, $0x0403030203020201
GLOBL nibbleOnes<>(SB), RODATA|NOPTR, $16

DATA lowNibble<>+0(SB)/1, $0x0f
GLOBL lowNibble<>(SB), RODATA|NOPTR, $1

#define LANE(op, at) \
	VMOVDQU at(DI), Y0     \
	op      at(SI), Y0, Y0 \
	VMOVDQU Y0, at(DI)

// COMBINE applies op to the CX bytes at DI and SI.
#define COMBINE(op) \
block:            \
	LANE(op, 0)   \
	LANE(op, 32)  \
	LANE(op, 64)  \
	LANE(op, 96)  \
	ADDQ $128, SI \
	ADDQ $128, DI \
	SUBQ $128, CX \
	JNZ  block    \
	VZEROUPPER

// func andAVX2(dst, src []byte)
TEXT ·andAVX2(SB), NOSPLIT, $0-48
	MOVQ dst_base+0(FP), DI
	MOVQ dst_len+8(FP), CX
	MOVQ src_base+24(FP), SI
	COMBINE(VPAND)
	RET

// func orAVX2(dst, src []byte)
TEXT ·orAVX2(SB), NOSPLIT, $0-48
	MOVQ dst_base+0(FP), DI
	MOVQ dst_len+8(FP), CX
	MOVQ src_base+24(FP), SI
	COMBINE(VPOR)
	RET
