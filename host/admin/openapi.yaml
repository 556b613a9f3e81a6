openapi: 3.0.3
info:
  title: sinkhost admin API
  version: "1"
  description: >
    A host whose configuration has tenants or operator credentials asks for a bearer token or a client certificate. The
    operator sees everything, and a tenant only its own. Cross-site requests and foreign Host headers get 403. Epochs are
    strings, since they exceed what a double holds.
security: [{token: []}, {}]
paths:
  /healthz:
    get:
      operationId: health
      summary: Whether the process runs
      security: []
      responses: {"200": {description: It does.}}
  /readyz:
    get:
      operationId: readiness
      summary: Whether gRPC serves and the connectors are listed
      security: []
      responses: {"200": {description: Ready.}, "503": {description: Shutting down.}}
  /metrics:
    get:
      operationId: metrics
      summary: Metrics by tenant and sink
      parameters: [{$ref: "#/components/parameters/tenant"}]
      responses:
        "200": {description: In Prometheus's format., content: {text/plain: {schema: {type: string}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/openapi.json:
    get:
      operationId: describe
      summary: This description
      responses:
        "200": {description: OpenAPI., content: {application/json: {schema: {type: object}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/status:
    get:
      operationId: status
      summary: What is flowing, what is held up, and why
      parameters: [{$ref: "#/components/parameters/tenant"}]
      responses:
        "200": {description: It is also the answer while the journal is away., content: {application/json: {schema: {$ref: "#/components/schemas/Overview"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/plugins:
    parameters: [{$ref: "#/components/parameters/tenant"}]
    get:
      operationId: listPlugins
      summary: The active version of each connector, and the modules that were refused
      parameters: [{name: all, in: query, description: Also the versions that are not active., schema: {type: boolean}}]
      responses: {"200": {$ref: "#/components/responses/Plugins"}, default: {$ref: "#/components/responses/Error"}}
    post:
      operationId: pushPlugin
      summary: Check, compile and store a module, and make it the active version
      description: A tenant's module is for that tenant alone. The operator's is for all, unless it names a tenant.
      requestBody: {required: true, content: {application/wasm: {schema: {type: string, format: binary}}}}
      responses: {"200": {$ref: "#/components/responses/Plugins"}, default: {$ref: "#/components/responses/Error"}}
  /v1/plugins/{name}:
    parameters: [{$ref: "#/components/parameters/name"}, {$ref: "#/components/parameters/tenant"}]
    delete:
      operationId: removePlugin
      summary: Remove a connector's versions
      parameters: [{name: version, in: query, description: Only this version or digest., schema: {type: string}}]
      responses: {"200": {$ref: "#/components/responses/Plugins"}, default: {$ref: "#/components/responses/Error"}}
  /v1/plugins/{name}/rollback:
    parameters: [{$ref: "#/components/parameters/name"}, {$ref: "#/components/parameters/tenant"}]
    post:
      operationId: rollBackPlugin
      summary: Make the version before the active one active
      parameters: [{name: to, in: query, description: Go to this version or digest instead., schema: {type: string}}]
      responses: {"200": {$ref: "#/components/responses/Plugins"}, default: {$ref: "#/components/responses/Error"}}
  /v1/sinks:
    get:
      operationId: listSinks
      summary: The sinks that have streams open on this host
      parameters: [{$ref: "#/components/parameters/tenant"}]
      responses:
        "200": {description: The sinks., content: {application/json: {schema: {$ref: "#/components/schemas/Sinks"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/tenants:
    get:
      operationId: listTenants
      summary: The tenants, with their grants, the names of their secrets, and where their quotas stand
      parameters: [{$ref: "#/components/parameters/tenant"}]
      responses:
        "200": {description: The tenants., content: {application/json: {schema: {$ref: "#/components/schemas/Tenants"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/logs:
    get:
      operationId: readLog
      summary: The last lines of one tenant's log on this host, oldest first
      parameters: [{$ref: "#/components/parameters/tenant"}, {$ref: "#/components/parameters/limit"}]
      responses:
        "200": {description: The lines., content: {application/json: {schema: {$ref: "#/components/schemas/Logs"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/audit:
    get:
      operationId: readAudit
      summary: The last loads and denials on this host, oldest first
      parameters: [{$ref: "#/components/parameters/tenant"}, {$ref: "#/components/parameters/limit"}]
      responses:
        "200": {description: The events., content: {application/json: {schema: {$ref: "#/components/schemas/Audit"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/timelines:
    get:
      operationId: listTimelines
      summary: The sinks in the journal
      parameters: [{$ref: "#/components/parameters/tenant"}]
      responses:
        "200": {description: The sinks., content: {application/json: {schema: {$ref: "#/components/schemas/Timelines"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/timelines/{id}:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: readTimeline
      summary: One sink with its epochs
      responses:
        "200": {description: The sink., content: {application/json: {schema: {$ref: "#/components/schemas/Timeline"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/timelines/{id}/skip:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: skipEpoch
      summary: Give up an epoch whose commit is stuck; its rows are lost
      description: Reads epoch, force and set.
      requestBody: {$ref: "#/components/requestBodies/Order"}
      responses: {"200": {$ref: "#/components/responses/Outcome"}, default: {$ref: "#/components/responses/Error"}}
  /v1/timelines/{id}/forget:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: forgetSink
      summary: Clean up after a sink that was dropped
      description: Reads force and set.
      requestBody: {$ref: "#/components/requestBodies/Order"}
      responses: {"200": {$ref: "#/components/responses/Outcome"}, default: {$ref: "#/components/responses/Error"}}
  /v1/timelines/{id}/dead-letters:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      operationId: exportLetters
      summary: The sink's dead letters, oldest first
      parameters: [{name: limit, in: query, description: Only the first so many., schema: {type: integer, minimum: 1, maximum: 10000}}]
      responses:
        "200": {description: One letter a line., content: {application/x-ndjson: {schema: {$ref: "#/components/schemas/Letter"}}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/timelines/{id}/dead-letters/feed:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: feedLetters
      summary: Deliver dead letters to the target, and remove them
      description: Reads letters or all, and set.
      requestBody: {$ref: "#/components/requestBodies/Order"}
      responses: {"200": {$ref: "#/components/responses/Outcome"}, default: {$ref: "#/components/responses/Error"}}
  /v1/timelines/{id}/dead-letters/discard:
    parameters: [{$ref: "#/components/parameters/id"}]
    post:
      operationId: discardLetters
      summary: Remove dead letters
      description: Reads letters or all.
      requestBody: {$ref: "#/components/requestBodies/Order"}
      responses: {"200": {$ref: "#/components/responses/Outcome"}, default: {$ref: "#/components/responses/Error"}}
  /v1/pipelines:
    parameters: [{$ref: "#/components/parameters/tenant"}]
    get:
      operationId: listPipelines
      summary: The pipelines in the journal
      responses:
        "200": {description: Their status., content: {application/json: {schema: {$ref: "#/components/schemas/Pipelines"}}}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: applyPipeline
      summary: Check a pipeline's two ends, and store it or replace the definition of that name
      parameters: [{name: check, in: query, description: Only check., schema: {type: boolean}}]
      requestBody:
        required: true
        description: One pipeline, as its file has it.
        content: {application/json: {schema: {type: object}}, application/yaml: {schema: {type: string}}}
      responses: {"200": {$ref: "#/components/responses/Details"}, default: {$ref: "#/components/responses/Error"}}
  /v1/pipelines/{name}:
    parameters: [{$ref: "#/components/parameters/pipeline"}, {$ref: "#/components/parameters/tenant"}]
    get:
      operationId: describePipeline
      summary: A pipeline's status, definition and committed offsets
      responses: {"200": {$ref: "#/components/responses/Details"}, default: {$ref: "#/components/responses/Error"}}
  /v1/pipelines/{name}/suspend:
    parameters: [{$ref: "#/components/parameters/pipeline"}, {$ref: "#/components/parameters/tenant"}]
    post:
      operationId: suspendPipeline
      summary: Commit, and stand still until resumed
      requestBody: {$ref: "#/components/requestBodies/Arguments"}
      responses: {"200": {$ref: "#/components/responses/Details"}, default: {$ref: "#/components/responses/Error"}}
  /v1/pipelines/{name}/resume:
    parameters: [{$ref: "#/components/parameters/pipeline"}, {$ref: "#/components/parameters/tenant"}]
    post:
      operationId: resumePipeline
      summary: Start a pipeline that is suspended, failed or finished
      requestBody: {$ref: "#/components/requestBodies/Arguments"}
      responses: {"200": {$ref: "#/components/responses/Details"}, default: {$ref: "#/components/responses/Error"}}
  /v1/pipelines/{name}/terminate:
    parameters: [{$ref: "#/components/parameters/pipeline"}, {$ref: "#/components/parameters/tenant"}]
    post:
      operationId: terminatePipeline
      summary: Commit, clean up at both ends, and forget the pipeline; reads force
      requestBody: {$ref: "#/components/requestBodies/Arguments"}
      responses: {"200": {$ref: "#/components/responses/Details"}, default: {$ref: "#/components/responses/Error"}}
  /v1/pipelines/{name}/checkpoint:
    parameters: [{$ref: "#/components/parameters/pipeline"}, {$ref: "#/components/parameters/tenant"}]
    post:
      operationId: checkpointPipeline
      summary: Commit now; reads task_groups
      requestBody: {$ref: "#/components/requestBodies/Arguments"}
      responses: {"200": {$ref: "#/components/responses/Details"}, default: {$ref: "#/components/responses/Error"}}
  /v1/pipelines/{name}/handoff:
    parameters: [{$ref: "#/components/parameters/pipeline"}, {$ref: "#/components/parameters/tenant"}]
    post:
      operationId: handOffGroups
      summary: Commit now and roll the task_groups over; unknown ids are ignored
      requestBody: {$ref: "#/components/requestBodies/Arguments"}
      responses: {"200": {$ref: "#/components/responses/Details"}, default: {$ref: "#/components/responses/Error"}}
  /v1/pipelines/{name}/reset:
    parameters: [{$ref: "#/components/parameters/pipeline"}, {$ref: "#/components/parameters/tenant"}]
    post:
      operationId: resetPipeline
      summary: Forget all offsets, and start over; reads force
      requestBody: {$ref: "#/components/requestBodies/Arguments"}
      responses: {"200": {$ref: "#/components/responses/Details"}, default: {$ref: "#/components/responses/Error"}}
  /v1/pipelines/{name}/reset-offsets:
    parameters: [{$ref: "#/components/parameters/pipeline"}, {$ref: "#/components/parameters/tenant"}]
    post:
      operationId: resetOffsets
      summary: Merge offsets over the stored ones
      requestBody: {$ref: "#/components/requestBodies/Arguments"}
      responses: {"200": {$ref: "#/components/responses/Details"}, default: {$ref: "#/components/responses/Error"}}
components:
  securitySchemes:
    token: {type: http, scheme: bearer}
  parameters:
    tenant: {name: tenant, in: query, description: The tenant that the operator asks about or acts for., schema: {type: string}}
    limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 10000, default: 100}}
    name: {name: name, in: path, required: true, description: A connector's name., schema: {type: string}}
    id: {name: id, in: path, required: true, description: A timeline's id., schema: {type: string}}
    pipeline: {name: name, in: path, required: true, description: A pipeline's name., schema: {type: string}}
  requestBodies:
    Arguments: {content: {application/json: {schema: {$ref: "#/components/schemas/Arguments"}}}}
    Order: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Order"}}}}
  responses:
    Details: {description: "The pipeline afterwards; if it is not stored, its name and tenant alone.", content: {application/json: {schema: {$ref: "#/components/schemas/Details"}}}}
    Plugins: {description: The versions concerned., content: {application/json: {schema: {$ref: "#/components/schemas/Plugins"}}}}
    Outcome: {description: It is done., content: {application/json: {schema: {$ref: "#/components/schemas/Outcome"}}}}
    Error:
      description: >
        400: a bad request or module. 401: no valid credentials. 403: not allowed. 404: unknown, or another tenant's.
        409: not possible in the present state. 429: over a quota. 503: try again.
      content: {application/json: {schema: {$ref: "#/components/schemas/Outcome"}}}
  schemas:
    Overview:
      type: object
      properties:
        version: {type: string}
        engine: {type: string}
        caller: {type: string, description: The tenant that asks. Absent for the operator.}
        shared_journal: {type: boolean, description: Other hosts may have streams of its sinks.}
        time: {type: string, format: date-time}
        problems:
          type: array
          items:
            type: object
            properties:
              kind: {type: string, description: "sink, pipeline, stream, quota, module, configuration or journal. There may come more."}
              tenant: {type: string}
              name: {type: string}
              timeline: {type: string, description: Of a sink.}
              state: {type: string}
              since: {type: string, format: date-time}
              reason: {type: string}
              remedy: {type: string}
        pipelines: {type: array, items: {$ref: "#/components/schemas/Status"}}
        sinks: {type: array, items: {$ref: "#/components/schemas/SinkHealth"}}
    SinkHealth:
      allOf:
        - $ref: "#/components/schemas/JournalSink"
        - type: object
          description: Streams and counts are this host's, since it started.
          properties:
            label: {type: string}
            pipeline: {type: string, description: The one that writes it.}
            state: {type: string, description: "flowing, idle, closed, healing, stuck, failed, slow or waiting. There may come more."}
            connector: {type: string}
            versions: {type: array, items: {type: string}, description: Those that its open streams run.}
            writers: {type: integer}
            coordinators: {type: integer}
            rows: {type: integer}
            bytes: {type: integer}
            commits: {type: integer}
            commit_seconds: {type: number, description: The time of all those commits together.}
            last_commit: {type: string, format: date-time}
            staged_seconds: {type: number, description: The age of the oldest rows that are staged and not visible.}
            last_error: {type: object, properties: {error: {type: string}, at: {type: string, format: date-time}}}
    Plugins:
      type: object
      properties:
        plugins: {type: array, items: {$ref: "#/components/schemas/Plugin"}}
        refused:
          type: array
          items:
            type: object
            properties: {tenant: {type: string}, name: {type: string}, path: {type: string}, reason: {type: string}}
    Plugin:
      type: object
      description: A module's manifest, as the ABI specifies it, and where the module stands.
      properties:
        name: {type: string}
        version: {type: string}
        abi: {type: integer}
        description: {type: string}
        aliases: {type: array, items: {type: object}}
        sink_types: {type: array, items: {type: string}}
        guarantee: {type: string, enum: [at-least-once, exactly-once]}
        properties: {type: array, items: {type: object}}
        features: {type: array, items: {type: string}}
        addresses: {type: array, items: {type: string}}
        staging: {type: object}
        buffer: {type: object}
        sha256: {type: string}
        size: {type: integer}
        signers: {type: array, items: {type: string}, description: "The keys whose signatures hold, trusted or not, as ed25519:HEX."}
        tenant: {type: string, description: Absent if all tenants have it.}
        path: {type: string, description: "The file that it came from, shown to the operator alone."}
        state: {type: string, enum: [active, kept, withdrawn, removed, untrusted]}
        arrived: {type: string, format: date-time}
    Sinks:
      type: object
      properties:
        sinks:
          type: array
          items:
            type: object
            properties:
              tenant: {type: string}
              database: {type: string}
              name: {type: string}
              id: {type: integer}
              feed: {type: boolean, description: The side timeline that feeds dead letters back.}
              timeline: {type: string}
              connector: {type: string}
              writers: {type: array, items: {$ref: "#/components/schemas/Stream"}}
              coordinators: {type: array, items: {$ref: "#/components/schemas/Stream"}}
    Stream:
      type: object
      properties:
        sha256: {type: string, description: Of the module file that the stream runs.}
        version: {type: string}
        opened: {type: string, format: date-time}
        rows: {type: integer}
        epoch: {type: string, description: The last one answered.}
    Tenants:
      type: object
      properties:
        config_error: {type: string, description: Why the configuration file as it is now is not in force.}
        tenants:
          type: array
          items:
            type: object
            properties:
              name: {type: string}
              listen: {type: string}
              allow_net: {type: array, items: {type: string}}
              allow_dir: {type: array, items: {type: string}}
              secrets:
                type: array
                items: {type: object, properties: {name: {type: string}, addresses: {type: array, items: {type: string}}}}
              quotas:
                type: object
                additionalProperties:
                  type: object
                  description: In bytes, seconds, cores or a count.
                  properties:
                    limit: {type: number, description: Absent if there is none.}
                    used: {type: number, description: "What is held now, or of a rate all that was ever spent."}
                    reached: {type: integer, description: "Refusals, waits and dropped log lines."}
    Logs:
      type: object
      properties:
        lines: {type: array, items: {type: object, description: As --log-format json writes it.}}
    Audit:
      type: object
      properties:
        events:
          type: array
          items:
            type: object
            properties:
              format: {type: integer}
              time: {type: string, format: date-time}
              event: {type: string}
              tenant: {type: string}
              actor: {type: string}
              sink: {type: string}
              connector: {type: string}
              version: {type: string}
              sha256: {type: string}
              detail: {type: string}
              omitted: {type: integer, description: Events of this tenant and kind that were left out since the last.}
    Timelines:
      type: object
      properties:
        timelines: {type: array, items: {$ref: "#/components/schemas/JournalSink"}}
    JournalSink:
      type: object
      properties:
        tenant: {type: string}
        database: {type: string}
        name: {type: string}
        id: {type: integer}
        feed: {type: boolean}
        timeline: {type: string}
        generation: {type: integer}
        last_committed: {type: string}
        dead_letters: {type: integer}
        module: {type: string, description: The SHA-256 of the version that last served the sink well.}
        went_back_from: {type: object, properties: {sha256: {type: string}, reason: {type: string}}}
    Timeline:
      allOf:
        - $ref: "#/components/schemas/JournalSink"
        - type: object
          properties:
            epochs:
              type: array
              items:
                type: object
                properties:
                  epoch: {type: string}
                  state: {type: string, enum: [requested, inflight, prepared, committed, rolled_back, skipped]}
                  stages: {type: integer}
                  rows: {type: integer}
                  changed: {type: string, format: date-time}
                  failure: {type: string}
                  leftover: {type: boolean, description: Rolled back data may still be at the target.}
    Letter:
      type: object
      properties:
        id: {type: string}
        epoch: {type: string}
        column: {type: string}
        reason: {type: string}
        op: {type: string}
        row: {type: object, nullable: true}
    Order:
      type: object
      properties:
        epoch: {type: string}
        set: {type: object, additionalProperties: {type: string}, description: "Properties, above all the secrets that the journal does not keep."}
        force: {type: boolean}
        all: {type: boolean}
        letters: {type: array, items: {$ref: "#/components/schemas/Letter"}}
    Outcome:
      type: object
      properties:
        error: {type: string}
        leftover: {type: string, description: Why staged data was left at the target.}
        rows: {type: integer, description: The staged rows that a skip gave up.}
        letters: {type: integer, description: "How many were fed or discarded, also when an error ended that."}
    Pipelines:
      type: object
      properties:
        pipelines: {type: array, items: {$ref: "#/components/schemas/Status"}}
    Status:
      type: object
      properties:
        name: {type: string}
        tenant: {type: string}
        state: {type: string, enum: [starting, running, stopping, retrying, suspended, finished, failed, unattended, checked, terminated]}
        error: {type: string}
        stall: {type: string, description: "What it has been waiting for, if that has taken 15 seconds."}
        phase: {type: string, description: The source's word for what it is reading.}
        generation: {type: integer, description: Rises each time that a host starts the pipeline.}
        rows_read: {type: integer, description: Since its host took it.}
        rows_committed: {type: integer, description: Since its host took it.}
        restarts: {type: integer}
        epoch: {type: string, description: Of the last commit that had rows.}
        last_commit: {type: string, format: date-time}
        lag:
          type: object
          description: What is left to read, over the partitions. Absent while it is not known.
          properties:
            unit: {type: string, enum: [bytes, records, seconds]}
            max: {type: integer}
            total: {type: integer}
            average: {type: number}
            ends: {type: boolean, description: The phase is over when no lag is left.}
        active_task_groups: {type: integer}
        task_groups:
          type: array
          items:
            type: object
            properties:
              id: {type: integer}
              partitions: {type: array, items: {type: string}, description: The first hundred.}
              partition_count: {type: integer}
              started: {type: string, format: date-time}
              rollovers: {type: integer}
              error: {type: string}
        sinks: {type: array, items: {type: string}, description: The timelines of its tables.}
    Details:
      allOf:
        - $ref: "#/components/schemas/Status"
        - type: object
          properties:
            definition: {type: object, description: Without secrets.}
            offsets: {type: object, description: The source's committed positions.}
    Arguments:
      type: object
      properties:
        task_groups: {type: array, items: {type: integer}}
        offsets: {type: object, description: "Strings or numbers, by partition; each source's page has their form."}
        force: {type: boolean}
