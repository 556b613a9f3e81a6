package abi

// Guarantee is the strongest delivery that a connector can give.
type Guarantee string

// The guarantees.
const (
	// AtLeastOnce connectors have writers only.
	AtLeastOnce Guarantee = "at-least-once"
	// ExactlyOnce connectors also have a coordinator.
	ExactlyOnce Guarantee = "exactly-once"
)

// Manifest describes a connector. Authors write it as connector.yaml; a module holds it as JSON.
type Manifest struct {
	Name        string     `json:"name"`
	Version     string     `json:"version"`
	ABI         int        `json:"abi"`
	Description string     `json:"description,omitempty"`
	Aliases     []Alias    `json:"aliases,omitempty"`
	SinkTypes   []SinkType `json:"sink_types"`
	Guarantee   Guarantee  `json:"guarantee"`
	Properties  []Property `json:"properties,omitempty"`
	// Features lists what the connector takes beyond whole rows.
	Features []Feature `json:"features,omitempty"`
	// Addresses are the HOST:PORT pairs that the connector needs whatever its properties say. Listing
	// one informs the operator and grants nothing.
	Addresses []string `json:"addresses,omitempty"`
	// Staging is required of an exactly-once connector.
	Staging *Staging `json:"staging,omitempty"`
	// Buffer replaces the host's defaults.
	Buffer Buffer `json:"buffer,omitzero"`
}

// Buffer holds a connector's defaults, as sizes such as "8MiB", for how many rows the host gathers.
type Buffer struct {
	// BatchSize is the default of write.batch.size.
	BatchSize string `json:"batch_size,omitempty"`
	// MaxSize is the default of write.task.max.size.
	MaxSize string `json:"max_size,omitempty"`
}

// Alias is another value of the connector property that selects a connector. With Property set, it
// does so only when that property starts with Prefix.
type Alias struct {
	Name     string `json:"name"`
	Property string `json:"property,omitempty"`
	Prefix   string `json:"prefix,omitempty"`
}

// Staging numbers the formats of a connector's staged data and metadata.
type Staging struct {
	Writes int   `json:"writes"`
	Reads  []int `json:"reads"`
	// Local says that local epochs are staged too, so that what a killed writer left must be aborted.
	Local bool `json:"local,omitempty"`
}

// PropertyType says which values a property takes.
type PropertyType string

// The property types.
const (
	// StringProperty is the default.
	StringProperty PropertyType = "string"
	// IntProperty is a decimal integer.
	IntProperty PropertyType = "int"
	// BoolProperty reaches the connector as "true" or "false".
	BoolProperty PropertyType = "bool"
	// DurationProperty is written like "90s" or "1h30m", or as seconds, and reaches the connector as
	// whole milliseconds.
	DurationProperty PropertyType = "duration"
	// SizeProperty is written like "64MiB" or "1GB", or as bytes, and reaches the connector as bytes.
	SizeProperty PropertyType = "size"
	// AddressProperty is a host, a HOST:PORT or a URL that the connector will connect to.
	AddressProperty PropertyType = "address"
	// FolderProperty is a folder. The host makes it absolute and checks that it is granted.
	FolderProperty PropertyType = "folder"
	// LocationProperty is a folder, or a URL of another scheme than file, which reaches the connector as it is.
	LocationProperty PropertyType = "location"
	// PrefixProperty is a folder within an object store. It reaches the connector as it is.
	PrefixProperty PropertyType = "prefix"
	// PEMProperty is PEM text or the path of a file in a granted folder, and reaches the connector
	// as text.
	PEMProperty PropertyType = "pem"
)

// Property declares one option of a connector.
type Property struct {
	// Name may end in "*" to stand for every name with that prefix.
	Name        string       `json:"name"`
	Aliases     []string     `json:"aliases,omitempty"`
	Type        PropertyType `json:"type,omitempty"`
	Required    bool         `json:"required,omitempty"`
	Default     string       `json:"default,omitempty"`
	Secret      bool         `json:"secret,omitempty"`
	Description string       `json:"description,omitempty"`
	// Values, if set, are the only ones allowed. Case is ignored; the connector sees this spelling.
	Values []string `json:"values,omitempty"`
	// Place says that the property is part of where rows go, such as a server or a table. If a connector
	// marks none, its addresses, its folders and what it requires other than secrets are.
	Place bool `json:"place,omitempty"`
	// Port is the one that an address stands for if it names none, and no property "port" is given.
	Port int `json:"port,omitempty"`
	// Min and Max bound an int, a size in bytes or a duration in milliseconds.
	Min *int64 `json:"min,omitempty"`
	Max *int64 `json:"max,omitempty"`
}
