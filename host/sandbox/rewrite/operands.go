package rewrite

// anyType is the type of an operand that unreachable code takes from an empty stack.
const anyType valueType = 0

func (b *body) push(t valueType) {
	b.operands = append(b.operands, t)
	b.mostOperands = max(b.mostOperands, len(b.operands))
}

func (b *body) pushAll(types string) {
	for i := range len(types) {
		b.push(types[i])
	}
}

// pop takes an operand of the wanted type, which may be anyType, and returns the type that it has.
func (b *body) pop(want valueType) valueType {
	last := len(b.operands) - 1
	if last < b.block.floor {
		if b.block.deadFrom == 0 {
			refuse("an operand is missing")
		}
		return anyType
	}
	got := b.operands[last]
	if got != want && got != anyType && want != anyType {
		refuse("an operand is %s where %s is needed", typeNames[got], typeNames[want])
	}
	b.operands = b.operands[:last]
	return got
}

func (b *body) popAll(types string) {
	for i := len(types) - 1; i >= 0; i-- {
		b.pop(types[i])
	}
}

// peekAll checks the operands like popAll, and leaves them.
func (b *body) peekAll(types string) {
	all := b.operands
	b.popAll(types)
	b.operands = all
}

func (b *body) apply(params, results string) {
	b.popAll(params)
	b.pushAll(results)
}

// choose checks a select without a type.
func (b *body) choose() {
	b.pop('i')
	t := b.pop(anyType)
	if other := b.pop(t); t == anyType {
		t = other
	}
	if isReference(t) {
		refuse("a select of references needs a type")
	}
	b.push(t)
}
