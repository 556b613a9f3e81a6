package main

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/catalog"
	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/table"
	"github.com/sinkhost/sinkhost/plugins/internal/store"
	"github.com/sinkhost/sinkhost/plugins/internal/tlsprops"
	"github.com/sinkhost/sinkhost/sdk"
)

type config struct {
	store.Properties
	catalog.Server
	WarehousePath   string            `prop:"warehouse.path"`
	CatalogType     string            `prop:"catalog.type"`
	Database        string            `prop:"database.name"`
	Table           string            `prop:"table.name"`
	Create          bool              `prop:"create_table_if_not_exists"`
	AddColumns      bool              `prop:"add_missing_columns"`
	IgnoreDefaults  bool              `prop:"ignore_column_defaults"`
	PartitionBy     string            `prop:"partition_by"`
	TableProperties map[string]string `prop:"table.properties.*"`
	Precision       int               `prop:"decimal.precision"`
	Scale           int               `prop:"decimal.scale"`
	Retries         int               `prop:"commit_retry_num"`
	IndexSize       int               `prop:"upsert.index.size"`
	Expire          bool              `prop:"enable_snapshot_expiration"`
	MaxAge          int64             `prop:"snapshot_expiration_max_age_millis"`
	RetainLast      int64             `prop:"snapshot_expiration_retain_last"`
	WriteMode       string            `prop:"write_mode"`
	FormatVersion   string            `prop:"format_version"`
}

func invalid(format string, args ...any) error { return abi.Errorf(abi.InvalidConfig, format, args...) }

func readConfig(sink *sdk.Sink) (*config, error) {
	c := &config{MaxAge: -1, RetainLast: -1}
	if err := sink.Decode(c); err != nil {
		return nil, err
	}
	if _, given := sink.Properties["add_missing_columns"]; !given {
		c.AddColumns = c.Create
	}
	switch c.CatalogType = strings.ToLower(c.CatalogType); {
	case c.CatalogType != "storage" && c.CatalogType != "rest":
		return nil, invalid(`property "catalog.type": the catalog %q is not supported; there are storage and rest`, c.CatalogType)
	case !strings.EqualFold(c.WriteMode, "merge-on-read"):
		return nil, invalid(`property "write_mode": %q is not supported; changes are written as delete files, which is merge-on-read`, c.WriteMode)
	case c.FormatVersion != "2":
		return nil, invalid(`property "format_version": version %q is not supported; only 2 is written`, c.FormatVersion)
	case cmp.Or(c.TableProperties["format-version"], "2") != "2":
		return nil, invalid(`property "table.properties.format-version": only version 2 is written`)
	case c.Scale > c.Precision:
		return nil, invalid(`property "decimal.scale" is %d, which is more than the precision, %d`, c.Scale, c.Precision)
	case !c.Expire && (c.MaxAge >= 0 || c.RetainLast >= 0):
		return nil, invalid(`the properties snapshot_expiration_* need "enable_snapshot_expiration"`)
	case c.CatalogType == "rest" && c.URI == "":
		return nil, invalid(`a REST catalog needs the property "catalog.uri"`)
	case c.CatalogType == "storage" && c.URI+c.Token+c.Credential+c.Warehouse != "":
		return nil, invalid(`properties of a REST catalog are given, and "catalog.type" is storage`)
	case c.CatalogType == "storage" && c.WarehousePath == "":
		return nil, invalid(`a storage catalog needs the property "warehouse.path"`)
	}
	c.Warehouse = cmp.Or(c.Warehouse, c.WarehousePath)
	return c, nil
}

// name reads a namespace of several levels, which without database.name precedes the table's own name.
func (c *config) name() (catalog.Name, error) {
	name := catalog.Name{Table: c.Table}
	if c.Database != "" {
		name.Namespace = strings.Split(c.Database, ".")
	} else if parts := strings.Split(c.Table, "."); len(parts) > 1 {
		name = catalog.Name{Namespace: parts[:len(parts)-1], Table: parts[len(parts)-1]}
	}
	for _, part := range append(slices.Clip(name.Namespace), name.Table) {
		if strings.Trim(part, ".") == "" || strings.ContainsFunc(part, unicode.IsControl) {
			return name, invalid(`properties "database.name" and "table.name": a part of the name %q is empty, is only dots or holds a control character`, name)
		}
	}
	return name, nil
}

// open makes no request. The certificates serve whichever of the catalog and S3 uses TLS.
func (c *config) open(name catalog.Name, around func(store.Store) store.Store) (files store.Store, found catalog.Catalog, err error) {
	forS3 := c.Properties
	if strings.HasPrefix(strings.ToLower(c.URI), "https://") {
		if c.Security, err = c.TLS(true, ""); err != nil {
			return nil, nil, err
		} else if strings.HasPrefix(strings.ToLower(c.Endpoint), "http://") {
			forS3.Config = tlsprops.Config{}
		}
	} else if c.URI != "" && c.AccessKey == "" {
		if _, err = c.TLS(false, `start "catalog.uri" with https://`); err != nil {
			return nil, nil, err
		}
	}
	s3, err := forS3.S3()
	if err != nil {
		return nil, nil, err
	} else if files, err = store.Open(c.WarehousePath, s3); err != nil {
		return nil, nil, err
	} else if around != nil {
		files = around(files)
	}
	if c.CatalogType == "rest" {
		found, err = catalog.NewREST(c.Server, name)
	} else {
		found, err = catalog.NewStorage(files, c.WarehousePath, name)
	}
	return files, found, err
}

func (c *config) retention() *table.Retention {
	if !c.Expire {
		return nil
	}
	r := &table.Retention{}
	if c.MaxAge >= 0 {
		r.MaxAge = &c.MaxAge
	}
	if c.RetainLast >= 0 {
		r.MinSnapshots = &c.RetainLast
	}
	return r
}

func (c *config) tableProperties() map[string]string {
	properties := map[string]string{"write.parquet.compression-codec": "zstd"}
	maps.Copy(properties, c.TableProperties)
	delete(properties, "format-version")
	return properties
}
