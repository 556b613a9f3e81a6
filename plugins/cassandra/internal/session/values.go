package session

import (
	"errors"
	"slices"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
)

// Value is one in the protocol's own form. Nil is NULL.
type Value []byte

// UnmarshalCQL implements gocql.Unmarshaler.
func (v *Value) UnmarshalCQL(_ gocql.TypeInfo, data []byte) error {
	*v = slices.Clone(data)
	return nil
}

// rawTypes has the driver take tuples for blobs. With its own types it scans each field of a tuple
// by itself, and so cannot read a key's tuple as one Value. One type cannot be replaced, so these are
// all that have parameters; the collections stay what they were, since the driver reads some itself.
func rawTypes() *gocql.RegisteredTypes {
	types, blob := &gocql.RegisteredTypes{}, gocql.NewNativeType(4, gocql.TypeBlob, "")
	element := (*gocql.TypeInfo)(nil)
	err := errors.Join(
		types.RegisterType(gocql.TypeList, "list", composite{gocql.NewNativeType(4, gocql.TypeList, "blob"), []any{element}}),
		types.RegisterType(gocql.TypeSet, "set", composite{gocql.NewNativeType(4, gocql.TypeSet, "blob"), []any{element}}),
		types.RegisterType(gocql.TypeMap, "map", composite{gocql.NewNativeType(4, gocql.TypeMap, "blob, blob"), []any{element, element}}),
		types.RegisterType(gocql.TypeTuple, "tuple", composite{blob, []any{[]gocql.TypeInfo(nil)}}),
		types.RegisterType(gocql.TypeUDT, "udt", composite{blob, []any{"", "", []gocql.UDTField(nil)}}),
		types.RegisterCustom("VectorType", composite{like: blob}),
		types.RegisterCustom("DurationType", composite{like: blob}),
	)
	if err != nil {
		panic(err) // only a name that is registered twice fails
	}
	return types
}

// composite is a gocql.CQLType whose description on the wire has params.
type composite struct {
	like   gocql.TypeInfo
	params []any
}

func (c composite) Params(int) []any { return slices.Clone(c.params) }

func (c composite) TypeInfoFromParams(_ int, params []any) (gocql.TypeInfo, error) {
	collection, ok := c.like.(gocql.CollectionType)
	if !ok {
		return c.like, nil
	}
	if collection.Elem, _ = params[len(params)-1].(gocql.TypeInfo); len(params) == 2 {
		collection.Key, _ = params[0].(gocql.TypeInfo)
	}
	return collection, nil
}

func (c composite) TypeInfoFromString(int, string) (gocql.TypeInfo, error) { return c.like, nil }
