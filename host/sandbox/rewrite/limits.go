package rewrite

// The limits on a module, which abi/README.md states. Each is at or below both engines' own, even
// after rewriting.
const (
	maxTypes        = 10_000
	maxArity        = 128 // parameters, and results, of one type
	maxImports      = 500
	maxExports      = 3_000
	maxName         = 4 << 10
	maxFunctions    = 500_000
	maxGlobals      = 2_000
	maxSegments     = 100_000 // of each kind; Go's linker uses that many for data
	spareElements   = 1 << 16 // in all segments, beyond one for each function
	maxFunctionSize = 2 << 20 // rewriting can double it, and wasmtime takes 7.6 MB
	maxLocals       = 50_000  // with the parameters
	maxOperands     = 10_000
	maxNesting      = 70_000 // Go nests a block for each call and label of a function, up to 65,536
	maxLoopNesting  = 100    // the time that wasmtime takes grows with its cube

	// MaxTables is how many tables a module may have.
	MaxTables = 4
	// MaxElements caps each table.
	MaxElements = 1 << 20
	// maxPages is one short of 4 GiB, a size that wazero takes for 0.
	maxPages = 1<<16 - 1
)

const (
	pageBytes    = 1 << 16
	elementBytes = 8
)

func within(n int, what string, limit int) {
	if n > limit {
		refuse("it has %d %s, above the limit of %d", n, what, limit)
	}
}

// budget bounds the work of a compiler where that grows with the product of two counts, each of
// which is harmless alone. Its unit is about what it costs to track one variable along one branch.
type budget struct{ left int }

// Optimized Go, Rust and C take 3 to 10 units for each byte, and about a million for their largest function.
const (
	baseWork        = 1 << 23
	workPerByte     = 32
	maxFunctionWork = 1 << 23
	// workPerValue is for a value that is passed, returned or loaded without an instruction of its own.
	workPerValue = 16
	// workPerFunction is for what a compiler makes even for an empty function or a type.
	workPerFunction = 1024
)

// newBudget counts only code, so that padding a module with data buys nothing.
func newBudget(m *module) budget {
	b := budget{baseWork + workPerByte*len(m.sections[codeSection])}
	for _, t := range m.types {
		b.spend(workPerFunction + workPerValue*t.arity())
	}
	return b
}

func (b *budget) spend(work int) {
	if b.left -= work; b.left < 0 {
		refuse("it would take too long to compile for its size; build it with optimization")
	}
}

// shape is what makes one function hard to compile.
type shape struct {
	// variables counts the locals and the most operands at any time.
	variables int
	// branches counts the edges between its blocks.
	branches, loops int
	// depth bounds how many blocks every path to the current one must pass. Compilers walk up that
	// chain from each edge, and depths is the sum over all edges.
	depth, depths int
}

func (s *shape) edge() { s.branches, s.depths = s.branches+1, s.depths+s.depth }

// fork accounts for n places in a row at which the code goes on in a new block.
func (s *shape) fork(n int) {
	for range n {
		s.edge()
		s.depth++
	}
}

func (b *budget) spendOn(s shape) {
	work := (s.variables+s.loops/4)*(s.branches+1) + s.depths/16
	if work > maxFunctionWork {
		refuse("it would take too long to compile, with %d variables, %d branches and %d loops; split it or build it with optimization",
			s.variables, s.branches, s.loops)
	}
	b.spend(work)
}
