package table

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"
)

// Hudi's Avro models, with the fields that the connector fills. Avro gives a reader the defaults of the others.
const (
	modelHead   = `{"type":"record","namespace":"org.apache.hudi.avro.model","name":`
	textList    = `{"type":"array","items":"string"}`
	instantInfo = modelHead + `"HoodieInstantInfo","fields":[{"name":"commitTime","type":"string"},{"name":"action","type":"string"}]}`

	rollbackPlanModel = modelHead + `"HoodieRollbackPlan","fields":[{"name":"instantToRollback","type":` + instantInfo + `},
		{"name":"RollbackRequests","type":{"type":"array","items":` + modelHead + `"HoodieRollbackRequest","fields":[
			{"name":"partitionPath","type":"string"},{"name":"fileId","type":"string","default":""},{"name":"latestBaseInstant","type":"string","default":""},
			{"name":"filesToBeDeleted","type":` + textList + `},{"name":"logBlocksToBeDeleted","type":{"type":"map","values":"long"},"default":{}}]}}},
		{"name":"version","type":"int"}]}`

	deletions = `{"name":"partitionPath","type":"string"},{"name":"successDeleteFiles","type":` + textList + `},{"name":"failedDeleteFiles","type":` + textList + `,"default":[]}`
	totals    = `{"name":"timeTakenInMillis","type":"long","default":0},{"name":"totalFilesDeleted","type":"int"}`

	rollbackModel = modelHead + `"HoodieRollbackMetadata","fields":[{"name":"startRollbackTime","type":"string"},` + totals + `,
		{"name":"commitsRollback","type":` + textList + `},
		{"name":"partitionMetadata","type":{"type":"map","values":` + modelHead + `"HoodieRollbackPartitionMetadata","fields":[` + deletions + `]}}},
		{"name":"version","type":["int","null"]},{"name":"instantsRollback","type":{"type":"array","items":` + instantInfo + `},"default":[]}]}`

	cleanPlanModel = modelHead + `"HoodieCleanerPlan","fields":[
		{"name":"earliestInstantToRetain","type":` + modelHead + `"HoodieActionInstant","fields":[
			{"name":"timestamp","type":"string"},{"name":"action","type":"string"},{"name":"state","type":"string"}]}},
		{"name":"lastCompletedCommitTimestamp","type":"string"},{"name":"policy","type":"string"},{"name":"version","type":"int"},
		{"name":"filesToBeDeletedPerPartition","type":{"type":"map","values":` + textList + `},"default":{}},
		{"name":"filePathsToBeDeletedPerPartition","type":{"type":"map","values":{"type":"array","items":` + modelHead + `"HoodieCleanFileInfo","fields":[
			{"name":"filePath","type":"string"},{"name":"isBootstrapBaseFile","type":"boolean","default":false}]}}}},
		{"name":"partitionsToBeDeleted","type":` + textList + `,"default":[]}]}`

	cleanModel = modelHead + `"HoodieCleanMetadata","fields":[{"name":"startCleanTime","type":"string"},` + totals + `,
		{"name":"earliestCommitToRetain","type":"string"},{"name":"lastCompletedCommitTimestamp","type":"string","default":""},
		{"name":"partitionMetadata","type":{"type":"map","values":` + modelHead + `"HoodieCleanPartitionMetadata","fields":[` + deletions + `,
			{"name":"policy","type":"string"},{"name":"deletePathPatterns","type":` + textList + `},{"name":"isPartitionDeleted","type":["boolean","null"],"default":false}]}}},
		{"name":"version","type":["int","null"]}]}`

	commitModel = modelHead + `"HoodieCommitMetadata","fields":[
		{"name":"partitionToWriteStats","type":{"type":"map","values":{"type":"array","items":` + modelHead + `"HoodieWriteStat","fields":[
			{"name":"fileId","type":"string"},{"name":"path","type":"string"},{"name":"prevCommit","type":"string"},{"name":"numWrites","type":"long"},
			{"name":"numDeletes","type":"long"},{"name":"numUpdateWrites","type":"long"},{"name":"totalWriteBytes","type":"long"},
			{"name":"totalWriteErrors","type":"long"},{"name":"partitionPath","type":"string"},{"name":"numInserts","type":"long"},
			{"name":"fileSizeInBytes","type":"long"}]}}}},
		{"name":"extraMetadata","type":{"type":"map","values":"string"}},{"name":"operationType","type":"string"}]}`

	archiveModel = modelHead + `"HoodieArchivedMetaEntry","fields":[
		{"name":"hoodieCommitMetadata","type":["null",` + commitModel + `],"default":null},
		{"name":"hoodieCleanMetadata","type":["null",` + cleanModel + `],"default":null},
		{"name":"hoodieRollbackMetadata","type":["null",` + rollbackModel + `],"default":null},
		{"name":"commitTime","type":"string"},{"name":"actionType","type":"string"},{"name":"actionState","type":"string"}]}`
)

// record is a value of a model.
type record = map[string]any

// container returns an Avro file of one record.
func container(model string, value record) ([]byte, error) {
	s, err := avro.Parse(model)
	if err != nil {
		return nil, err
	}
	var file bytes.Buffer
	w, err := ocf.NewWriter(&file, s, ocf.WithSchema(model), ocf.WithMetadata(map[string][]byte{mark: []byte("1")}))
	if err != nil {
		return nil, err
	}
	if err := errors.Join(w.Encode(value), w.Close()); err != nil {
		return nil, fmt.Errorf("encoding an instant: %w", err)
	}
	return file.Bytes(), nil
}

// contained returns the record of an Avro file.
func contained(file []byte) (value record, err error) {
	r, err := ocf.NewReader(bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	return value, errors.Join(r.Decode(&value), r.Close())
}
