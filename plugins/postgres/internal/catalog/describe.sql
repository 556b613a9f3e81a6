-- One JSON document with all that decides how rows are written to table $2 of schema $1. Its text
-- stays the same for as long as those facts do.
WITH RECURSIVE target AS (
	SELECT c.oid, c.relkind, c.relpersistence, c.relrowsecurity
	FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
	WHERE n.nspname = $1::name AND c.relname = $2::name
), family(oid) AS (
	SELECT oid FROM target
	UNION
	SELECT i.inhrelid FROM family f, LATERAL (SELECT inhrelid FROM pg_inherits WHERE inhparent = f.oid OFFSET 0) i
), members AS (
	SELECT array_agg(oid) AS oids FROM family
), used(oid) AS (
	SELECT atttypid FROM pg_attribute WHERE attrelid = (SELECT oid FROM target) AND attnum > 0 AND NOT attisdropped
	UNION
	SELECT part.oid FROM used u, LATERAL (
		SELECT unnest(ARRAY[t.typbasetype, t.typelem] || ARRAY(SELECT atttypid FROM pg_attribute WHERE attrelid = t.typrelid))
		FROM pg_type t WHERE t.oid = u.oid
	) part(oid) WHERE part.oid <> 0
)
SELECT json_build_object(
	'kind', r.relkind,
	'logged', r.relpersistence = 'p',
	'rowSecurity', r.relrowsecurity,
	'children', cardinality(m.oids) > 1,
	'rules', EXISTS (SELECT FROM pg_rewrite WHERE ev_class = r.oid AND ev_type <> '1'),
	'triggers', EXISTS (SELECT FROM pg_trigger WHERE tgrelid = ANY (m.oids) AND NOT tgisinternal),
	'referenced', EXISTS (SELECT FROM pg_trigger g WHERE tgrelid = ANY (m.oids) AND tgisinternal
		AND (SELECT confrelid FROM pg_constraint WHERE oid = g.tgconstraint) = ANY (m.oids)),
	'referencesItself', EXISTS (SELECT FROM pg_constraint WHERE conrelid = ANY (m.oids) AND confrelid = ANY (m.oids)),
	'childIndexes', EXISTS (SELECT FROM pg_index i WHERE indrelid = ANY (m.oids) AND indrelid <> r.oid
		AND (indisunique OR indisexclusion) AND NOT (SELECT relispartition FROM pg_class WHERE oid = i.indexrelid)),
	'canDelete', has_table_privilege(r.oid, 'DELETE'),
	'columns', (SELECT json_agg(json_build_object(
		'name', a.attname,
		'number', a.attnum,
		'typeID', a.atttypid,
		'modifier', a.atttypmod,
		'declared', format_type(a.atttypid, a.atttypmod),
		'collation', (SELECT oid::regcollation FROM pg_collation WHERE oid = a.attcollation AND NOT collisdeterministic),
		'required', a.attnotnull AND NOT a.atthasdef AND a.attidentity = ''
			AND (SELECT typdefault IS NULL FROM pg_type WHERE oid = a.atttypid),
		'generated', a.attgenerated <> '',
		'alwaysIdentity', a.attidentity = 'a',
		'canInsert', has_column_privilege(r.oid, a.attnum, 'INSERT'),
		'canUpdate', has_column_privilege(r.oid, a.attnum, 'UPDATE'),
		'canSelect', has_column_privilege(r.oid, a.attnum, 'SELECT')
	) ORDER BY a.attnum) FROM pg_attribute a WHERE a.attrelid = r.oid AND a.attnum > 0 AND NOT a.attisdropped),
	'indexes', (SELECT json_agg(json_build_object(
		'usable', i.indisunique AND i.indisvalid AND NOT i.indisexclusion,
		'deferrable', NOT i.indimmediate,
		'columns', (i.indkey::int2[])[0:i.indnkeyatts - 1],
		'collations', ARRAY(SELECT (SELECT oid::regcollation FROM pg_collation WHERE oid = c AND NOT collisdeterministic)
			FROM unnest(i.indcollation::oid[]) c),
		'predicate', pg_get_expr(i.indpred, i.indrelid),
		'predicateTree', i.indpred::text
	) ORDER BY i.indisprimary DESC, i.indexrelid) FROM pg_index i WHERE i.indrelid = r.oid AND (i.indisunique OR i.indisexclusion)),
	'types', (SELECT json_object_agg(u.oid, (SELECT json_build_object(
		'schema', (SELECT nspname FROM pg_namespace WHERE oid = t.typnamespace),
		'name', t.typname,
		'kind', t.typtype,
		'base', t.typbasetype,
		'modifier', t.typtypmod,
		'element', CASE WHEN t.typinput = 'array_in'::regproc THEN t.typelem END,
		'delimiter', t.typdelim,
		'receiver', (SELECT prosrc FROM pg_proc WHERE oid = t.typreceive),
		'equalsSchema', (SELECT (SELECT nspname FROM pg_namespace WHERE oid = o.oprnamespace) FROM pg_operator o
			WHERE oprname = '=' AND oprleft = t.oid AND oprright = t.oid AND oprnamespace = t.typnamespace),
		'fields', (SELECT json_agg(json_build_object('name', attname, 'typeID', atttypid, 'modifier', atttypmod) ORDER BY attnum)
			FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0 AND NOT attisdropped)
	) FROM pg_type t WHERE t.oid = u.oid) ORDER BY u.oid) FROM used u)
)
FROM target r, members m
