package trust

import (
	"errors"
	"fmt"
	"slices"
)

// Rule requires a signature by one of its keys. A nil one admits every module, and one without keys none.
type Rule struct{ Keys []Key }

// LoadRule returns the rule of some flags, as Load reads each. Without any it is nil.
func LoadRule(names []string, read func(path string) ([]byte, error)) (rule *Rule, err error) {
	for _, name := range names {
		keys, err := Load(name, read)
		if err != nil {
			return nil, fmt.Errorf("--trust-key: %w", err)
		}
		rule = rule.Or(&Rule{keys})
	}
	return rule, nil
}

// Or returns the rule that has the keys of both. It is nil only if both are.
func (r *Rule) Or(other *Rule) *Rule {
	if r == nil {
		return other
	} else if other == nil {
		return r
	}
	return &Rule{slices.Concat(r.Keys, other.Keys)}
}

// Admits reports whether a module with these signers meets the rule.
func (r *Rule) Admits(signers []Key) bool {
	return r == nil || slices.ContainsFunc(signers, func(key Key) bool { return slices.Contains(r.Keys, key) })
}

// Explain says why a module does not meet a rule, given what Signers returned.
func Explain(signers []Key, flaw error) error {
	switch {
	case flaw != nil:
		return flaw
	case len(signers) == 0:
		return errors.New("it has no valid signature")
	}
	return fmt.Errorf("it is signed only by %s", Abbreviate(signers))
}

// Policy is the rules of a host under one configuration. A tenant's modules must meet the host's and its own.
type Policy struct {
	Host *Rule
	// Tenants has only those with a rule.
	Tenants map[string]*Rule
}
