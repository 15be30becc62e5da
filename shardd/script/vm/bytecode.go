package vm

// An Opcode selects the operation of an Instruction.
type Opcode uint8

// The opcodes. A, B and C name registers unless stated otherwise. A count that
// is stored "plus 1" is 0 if the values extend to the top of the stack.
const (
	OpMove         Opcode = iota // A = B
	OpLoadConstant               // A = K
	OpLoadAndJump                // A = K; go to X
	OpLoadNil                    // A through B = nil
	OpGetUpvalue                 // A = upvalue B
	OpSetUpvalue                 // upvalue B = A
	OpGetIndex                   // A = B[C]
	OpGetElement                 // A = B[K], for a K that is not a string
	OpGetField                   // A = B[K], for a string K
	OpGetMethod                  // A+1 = B; A = B[K]
	OpSetIndex                   // A[B] = C
	OpSetElement                 // A[K] = C, for a K that is not a string
	OpSetField                   // A[K] = C, for a string K
	OpNewTable                   // A = a table for X elements and K fields
	OpSetList                    // A[X+i] = A+i, for B values (plus 1)

	OpAdd // A = B + C
	OpSubtract
	OpMultiply
	OpDivide
	OpModulo
	OpPower
	OpAddConstant // A = B + K, for a number K; in the order of the six above
	OpSubtractConstant
	OpMultiplyConstant
	OpDivideConstant
	OpModuloConstant
	OpPowerConstant
	OpNegate // A = -B
	OpNot    // A = not B
	OpLength // A = #B
	OpConcat // A = B .. ... .. C

	OpJump  // go forward to X
	OpLoop  // go back to X
	OpEqual // go to X if (B == C) is the boolean A
	OpLess
	OpLessOrEqual
	OpEqualConstant // go to X if (B == K) is the boolean A
	OpLessConstant  // K is a number in this and the next three
	OpLessOrEqualConstant
	OpGreaterConstant
	OpGreaterOrEqualConstant
	OpTest    // go to X if the truth of B is the boolean C
	OpTestSet // the same, and set A = B when jumping

	OpForPrepare // check the index, limit and step in A to A+2; go to X
	OpForLoop    // step A; within the limit, set A+3 = A and go back to X
	OpIterate    // C values from A+3 = A(A+1, A+2); unless the first is nil, copy it to A+2 and go back to X

	OpCall     // C results (plus 1) from A = A(B arguments (plus 1))
	OpTailCall // the same, in place of the running function
	OpReturn   // return B values (plus 1) from A
	OpVararg   // B values (plus 1) from A = ...
	OpClosure  // A = a closure of child X
	OpClose    // close the upvalues of the registers from A
)

// MaxRegisters is the number of registers that a function may use.
const MaxRegisters = 250

// An Instruction includes its constant, so the interpreter needs no constant table.
type Instruction struct {
	Op      Opcode
	A, B, C uint8
	X       int32
	K       Value // hashed, if it is a string
}

// A Chunk is the unit of compilation.
type Chunk struct {
	Source string // the chunk name as given, such as "@user_script"
	Name   string // the form of Source in error messages
	Size   int    // the approximate memory of all its prototypes, in bytes

	mark uint32
}

// A Prototype is a compiled function.
type Prototype struct {
	Chunk    *Chunk
	Code     []Instruction
	Lines    []int32 // of each instruction
	Names    []OperandName
	Children []*Prototype
	Captures []Capture // one for each upvalue

	ParameterCount int
	RegisterCount  int
	IsVararg       bool
	HasArgTable    bool // the register after the parameters gets the extra arguments as a table
}

// A Capture locates an upvalue in the enclosing function.
type Capture struct {
	Index      uint8
	IsRegister bool // otherwise Index is that of an upvalue
}

// An OperandName names a register of an instruction for error messages. Names are sorted by PC.
type OperandName struct {
	PC       int32
	Register uint8
	Scope    Scope
	Name     string
}

// A Scope is the kind of variable from which an operand was read.
type Scope uint8

// The scopes. The zero Scope is that of an operand without a name.
const (
	ScopeLocal Scope = iota + 1
	ScopeUpvalue
	ScopeGlobal
	ScopeField
	ScopeMethod
)

func (s Scope) String() string {
	return [...]string{"", "local", "upvalue", "global", "field", "method"}[s]
}
