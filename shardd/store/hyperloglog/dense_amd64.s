#include "textflag.h"

// Shuffles between 12 packed bytes and four 32-bit words of 24 bits each.
DATA widen<>+0(SB)/8, $0x8005040380020100
DATA widen<>+8(SB)/8, $0x800b0a0980080706
GLOBL widen<>(SB), RODATA|NOPTR, $16
DATA narrow<>+0(SB)/8, $0x0908060504020100
DATA narrow<>+8(SB)/8, $0x808080800e0d0c0a
GLOBL narrow<>(SB), RODATA|NOPTR, $16

#define BROADCAST(word, x, y) MOVL word, AX; VMOVD AX, x; VPBROADCASTD x, y

// func mergeBlocksAVX2(registers *[16384]uint8, packed *[12288]byte, blockCount int)
TEXT ·mergeBlocksAVX2(SB), NOSPLIT, $0-24
	MOVQ           registers+0(FP), DI
	MOVQ           packed+8(FP), SI
	MOVQ           blockCount+16(FP), CX
	VBROADCASTI128 widen<>(SB), Y8
	BROADCAST($0x3f, X9, Y9)
	VPSLLD         $8, Y9, Y10
	VPSLLD         $16, Y9, Y11
	VPSLLD         $24, Y9, Y12

loop:
	VMOVDQU     (SI), X0
	VINSERTI128 $1, 12(SI), Y0, Y0
	VPSHUFB     Y8, Y0, Y0
	VPSLLD      $2, Y0, Y1
	VPSLLD      $4, Y0, Y2
	VPSLLD      $6, Y0, Y3
	VPAND       Y9, Y0, Y0
	VPAND       Y10, Y1, Y1
	VPAND       Y11, Y2, Y2
	VPAND       Y12, Y3, Y3
	VPOR        Y1, Y0, Y0
	VPOR        Y3, Y2, Y2
	VPOR        Y2, Y0, Y0
	VPMAXUB     (DI), Y0, Y0
	VMOVDQU     Y0, (DI)
	ADDQ        $24, SI
	ADDQ        $32, DI
	DECQ        CX
	JNZ         loop
	VZEROUPPER
	RET

// func packBlocksAVX2(registers *[16384]uint8, packed *[12288]byte, blockCount int)
TEXT ·packBlocksAVX2(SB), NOSPLIT, $0-24
	MOVQ           registers+0(FP), SI
	MOVQ           packed+8(FP), DI
	MOVQ           blockCount+16(FP), CX
	VBROADCASTI128 narrow<>(SB), Y8
	BROADCAST($0x40014001, X9, Y9)   // joins two bytes into 12 bits
	BROADCAST($0x10000001, X10, Y10) // joins two of those into 24

loop:
	VMOVDQU      (SI), Y0
	VPMADDUBSW   Y9, Y0, Y0
	VPMADDWD     Y10, Y0, Y0
	VPSHUFB      Y8, Y0, Y0
	VMOVDQU      X0, (DI)
	VEXTRACTI128 $1, Y0, 12(DI)
	ADDQ         $32, SI
	ADDQ         $24, DI
	DECQ         CX
	JNZ          loop
	VZEROUPPER
	RET
