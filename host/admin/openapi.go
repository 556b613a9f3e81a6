package admin

import (
	_ "embed"

	"go.yaml.in/yaml/v3"
)

//go:embed openapi.yaml
var description []byte

func openAPI(r *request) error {
	var document map[string]any
	if err := yaml.Unmarshal(description, &document); err != nil {
		return err
	}
	return reply(r.w, document)
}
