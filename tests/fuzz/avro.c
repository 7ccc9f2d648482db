/* Follows kernels/avro.py. The data spells a schema, a byte to a node, and then holds its rows. */
#include "harness.h"

enum { NOTHING, LONG, FIXED, BYTES, DECIMAL, RECORD, ARRAY, UNION };
typedef struct { i64 kind, size, past, count, bytes, *numbers; u8 *data; } Node;

i64 read_avro(Node *, u8 *, i64, i64, i64, i64 *);

/* An array of nulls may have a million items in four bytes, so a larger schema would only make each input slow. */
#define MOST_NODES 24

typedef struct { const u8 *at, *end; Node nodes[MOST_NODES]; i64 count, promised; } Schema;

/* The byte's low three bits are the kind, and the others the size or the number of children. */
static void add_node(Schema *schema) {
    const u8 byte = schema->at < schema->end ? *schema->at++ : NOTHING;
    const i64 free_nodes = MOST_NODES - schema->promised, detail = byte >> 3;
    const i64 kind = (byte & 7) == ARRAY && !free_nodes ? NOTHING : byte & 7;
    const i64 children = kind == ARRAY ? 1 : kind == RECORD || kind == UNION ? MIN(detail % 8, free_nodes) : 0;
    const i64 sizes[] = {
        [LONG] = detail, [FIXED] = detail, [BYTES] = detail - 1, [DECIMAL] = 2 * detail - 1, [UNION] = children};
    const i64 place = schema->count++;
    schema->promised += children;
    for (i64 i = 0; i < children; i++) add_node(schema);
    schema->nodes[place] = (Node){kind, sizes[kind], schema->count - place};
}

static void fuzz(u8 *input, i64 input_size) {
    Schema schema = {input, input + input_size, .promised = 1};
    add_node(&schema);
    const i64 size = schema.end - schema.at, most_rows = 1 + choose(32), most_bytes = choose_limit(4 << 20);
    u8 *data = copy_of(schema.at, size);
    Node *counted = (Node *)copy_of(schema.nodes, schema.count * sizeof(Node));
    i64 *used = ZEROS(i64, 1), rows = read_avro(counted, data, size, most_rows, most_bytes, used);
    if (rows < 0) return;
    Node *table = (Node *)copy_of(schema.nodes, schema.count * sizeof(Node));
    for (i64 i = 0; i < schema.count; i++) {
        const i64 kind = table[i].kind, has_numbers = kind == LONG || kind == BYTES || kind == ARRAY || kind == UNION;
        if (has_numbers) table[i].numbers = ZEROS(i64, 1 + counted[i].count) + 1;
        if (counted[i].bytes) table[i].data = EMPTY(u8, counted[i].bytes);
    }
    REQUIRE(read_avro(table, data, size, rows, most_bytes, used) == rows && rows && *used <= size);
    for (Node *node = table; node < table + schema.count; node++) {
        if (node->kind == BYTES) require_offsets(node->numbers - 1, node->count, node->bytes);
        if (node->kind == ARRAY) require_offsets(node->numbers - 1, node->count, node[1].count);
    }
}
