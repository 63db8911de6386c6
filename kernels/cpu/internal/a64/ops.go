package a64

// VectorOp is a vector instruction. Its name is the mnemonic, after a V where a scalar instruction has the same.
type VectorOp uint8

// The vector instructions, by the manual's names.
const (
	// Integer arithmetic. SSHL and USHL shift left by the low byte of each lane, which is signed.

	VADD VectorOp = iota + 1
	VSUB
	VMUL
	SMAX
	SMIN
	UMAX
	UMIN
	SSHL
	USHL
	ADDP
	UMLAL

	// Comparisons, which give masks. CMHI is CMGT for unsigned numbers.

	CMEQ
	CMGT
	CMHI
	FCMEQ
	FCMGE
	FCMGT

	// Floating-point arithmetic. FMLA adds to d, and FMLAFirst takes the first lane of m for every lane.

	FADD
	FSUB
	FMUL
	FDIV
	FMAX
	FMIN
	FADDP
	FMLA
	FMLAFirst

	// Bits, in a shape of bytes. BSL chooses by the mask in d. BIT takes n where the mask m is set, and BIF where it is not.

	VAND
	BIC
	VORR
	ORN
	EOR
	BSL
	BIT
	BIF

	// Shuffles.

	UZP1
	UZP2
	TRN1
	TRN2

	// For Shift. UQSHL saturates.

	SHL
	UQSHL
	SSHR
	USHR

	// For Unary.

	NOT
	CNT
	ABS
	NEG
	CLZ
	REV64
	UMAXV
	UMINV
	FSQRT
	FRINTN
	FRINTM
	FRINTZ
	FCVTZS
	FCVTZU
	SCVTF
	UCVTF

	// For Unary, with a change in the size of the lanes.

	UADDLP
	XTN
	SQXTN
	UQXTN
	SXTL
	UXTL
	FCVTL
	FCVTN

	vectorOps
)

// sizing is how an instruction holds the size of its lanes.
type sizing uint8

const (
	bitwise sizing = iota
	integers
	floats
	narrowFloats
	leftShift // together with a count
	rightShift
)

var vectorForms = [vectorOps]struct {
	bits   uint32
	sizing sizing
}{
	VADD:  {0x0E208400, integers},
	VSUB:  {0x2E208400, integers},
	VMUL:  {0x0E209C00, integers},
	SMAX:  {0x0E206400, integers},
	SMIN:  {0x0E206C00, integers},
	UMAX:  {0x2E206400, integers},
	UMIN:  {0x2E206C00, integers},
	SSHL:  {0x0E204400, integers},
	USHL:  {0x2E204400, integers},
	ADDP:  {0x0E20BC00, integers},
	UMLAL: {0x2E208000, integers},

	CMEQ:  {0x2E208C00, integers},
	CMGT:  {0x0E203400, integers},
	CMHI:  {0x2E203400, integers},
	FCMEQ: {0x0E20E400, floats},
	FCMGE: {0x2E20E400, floats},
	FCMGT: {0x2EA0E400, floats},

	FADD:      {0x0E20D400, floats},
	FSUB:      {0x0EA0D400, floats},
	FMUL:      {0x2E20DC00, floats},
	FDIV:      {0x2E20FC00, floats},
	FMAX:      {0x0E20F400, floats},
	FMIN:      {0x0EA0F400, floats},
	FADDP:     {0x2E20D400, floats},
	FMLA:      {0x0E20CC00, floats},
	FMLAFirst: {0x0F801000, floats},

	VAND: {0x0E201C00, bitwise},
	BIC:  {0x0E601C00, bitwise},
	VORR: {0x0EA01C00, bitwise},
	ORN:  {0x0EE01C00, bitwise},
	EOR:  {0x2E201C00, bitwise},
	BSL:  {0x2E601C00, bitwise},
	BIT:  {0x2EA01C00, bitwise},
	BIF:  {0x2EE01C00, bitwise},

	UZP1: {0x0E001800, integers},
	UZP2: {0x0E005800, integers},
	TRN1: {0x0E002800, integers},
	TRN2: {0x0E006800, integers},

	SHL:   {0x0F005400, leftShift},
	UQSHL: {0x2F007400, leftShift},
	SSHR:  {0x0F000400, rightShift},
	USHR:  {0x2F000400, rightShift},

	NOT:    {0x2E205800, bitwise},
	CNT:    {0x0E205800, bitwise},
	ABS:    {0x0E20B800, integers},
	NEG:    {0x2E20B800, integers},
	CLZ:    {0x2E204800, integers},
	REV64:  {0x0E200800, integers},
	UMAXV:  {0x2E30A800, integers},
	UMINV:  {0x2E31A800, integers},
	FSQRT:  {0x2EA1F800, floats},
	FRINTN: {0x0E218800, floats},
	FRINTM: {0x0E219800, floats},
	FRINTZ: {0x0EA19800, floats},
	FCVTZS: {0x0EA1B800, floats},
	FCVTZU: {0x2EA1B800, floats},
	SCVTF:  {0x0E21D800, floats},
	UCVTF:  {0x2E21D800, floats},

	UADDLP: {0x2E202800, integers},
	XTN:    {0x0E212800, integers},
	SQXTN:  {0x0E214800, integers},
	UQXTN:  {0x2E214800, integers},
	SXTL:   {0x0F00A400, leftShift},
	UXTL:   {0x2F00A400, leftShift},
	FCVTL:  {0x0E217800, narrowFloats},
	FCVTN:  {0x0E216800, narrowFloats},
}
