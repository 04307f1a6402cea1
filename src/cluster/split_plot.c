/* split_plot.c: plots. Every step lays the same picture out. A task fills a band of rows in the
 * canvas of each layer, and the merge chooses the colour scales and draws. */
#include "split_graph.h"
#include "split_select.h"

#include "../format/cf.h"
#include "../plot/easel.h"
#include "../transfer/output.h"
#include "../transfer/transfer.h"

#define SPLIT_NOTE_PATH "path"
#define SPLIT_NOTE_PICTURE "picture"

typedef struct split_picture {
    scene *scene;
    easel *easel;
    const viewport *viewport;
} split_picture;

static bool split_open_picture(split *s, split_picture *out) {
    split_file *job = s->job;
    *out = (split_picture){0};
    array_txn txn = split_snapshot(job);
    const char *layers = split_get(job, "layers");
    if (!layers) {
        split_fail(s, ARRAYDB_ERROR, "the job lacks its layers");
        return false;
    }
    int rc = transfer_open_scene(job->w, &job->arena, txn, layers, &out->scene);
    if (rc == ARRAYDB_OK) rc = easel_new(job->w, &job->arena, out->scene, &out->easel);
    if (rc == ARRAYDB_OK) out->viewport = easel_viewport(out->easel);
    return split_check(s, job->w, rc) && out->viewport;
}

static const char *split_band_name(split *s, int layer) {
    return split_format(s, "canvas %d", layer);
}

/* ---- Planning. The units of each layer alone tell what the picture costs. ---- */

static void split_weigh_array(split *s, const char *text, const style_layer *asked) {
    split_graph sg;
    bool is_chart = asked->form != STYLE_ANY && asked->form != STYLE_IMAGE;
    if (split_graph_open(s, text, &sg) && sg.count > 0) {
        const value *first = sg.columns[0];
        int long_axes = 0;
        for (int axis = 0; first->kind == VALUE_CELLS && axis < value_rank(first); axis++) {
            long_axes += box_extent(&first->frame->domain, axis) > 1;
        }
        if (is_chart || long_axes < 2)
            split_refuse(
                s,
                "a chart needs all its values for its axes; submit %s with --into, and plot that",
                text);
        split_choose_pieces(&sg);
    }
    split_graph_close(&sg);
}

static void split_weigh_records(split *s, shard_set *set, const char *condition) {
    bool *chosen = split_allocate(s, set->count + 1);
    if (!chosen) return;
    memset(chosen, true, set->count);
    split_prune(s, &(split_driver){SPLIT_SHARDS, set, .condition = condition}, chosen);
    for (size_t i = 0; i < set->count; i++) {
        s->shards_read += chosen[i];
        if (chosen[i]) split_add_unit(s, (split_share){0}, set->entries[i].weight, set, i);
    }
}

static void split_weigh_layer(split *s, const style_layer *asked) {
    const char *text = asked->query;
    bool names_shards = false;
    for (shard_set *const *set = split_list_sets(s); *set; set++) {
        names_shards |= split_mentions(text, (*set)->name);
    }
    clause_token t = clause_first(text);
    const char *name = split_unquote(s, &t);
    clause_advance(&t);
    bool has_condition = clause_accept(&t, "where");
    bool is_table = (has_condition || t.kind == CLAUSE_END) &&
                    split_probe(s->job, "SELECT 1 FROM \"%w\"", name);
    shard_set *set = is_table ? split_find_set(s, name) : NULL;
    if (set && set->kind == SHARD_RECORDS) {
        split_weigh_records(s, set, has_condition ? t.text : NULL);
    } else if (!is_table && split_kind_of(s, text) == split_array_kind()) {
        split_weigh_array(s, text, asked);
    } else if (names_shards) {
        split_refuse(s, "each task would run all of %s; submit it with --into, and plot that",
                     text);
    }
}

/* Puts bands of rows in the place of the layers' units. */
static void split_make_bands(split *s, int32_t height) {
    split_unit all = {0, ""};
    const split_unit *units = (const split_unit *)s->units.bytes;
    for (size_t i = 0; i < s->units.size / sizeof *units; i++) {
        all = (split_unit){size_add(all.cost, units[i].cost),
                           *all.shard ? all.shard : units[i].shard};
    }
    s->units.size = s->shares.size = 0;
    uint64_t count = split_unit_count(s->shards_read, (uint64_t)height);
    all.cost = all.cost / count + 1;
    for (uint64_t n = 0; n < count; n++) {
        split_share band = split_range_part(0, height - 1, n, count);
        split_append(s, &s->shares, &band, sizeof band);
        split_append(s, &s->units, &all, sizeof all);
    }
}

static void split_note_path(split *s, const char *path) {
    sqlite3_vfs *vfs = sqlite3_vfs_find(NULL);
    char *whole = split_allocate(s, (size_t)vfs->mxPathname + 1);
    if (whole && (vfs->xFullPathname(vfs, path, vfs->mxPathname + 1, whole) & 0xff) != SQLITE_OK)
        split_fail(s, ARRAYDB_ERROR, "cannot follow the path %s", path);
    split_put(s->job, SPLIT_NOTE_PATH, whole);
}

static void split_plot_plan(split *s, const split_request *request) {
    split_file *job = s->job;
    char *rest = arena_text(job->w, &job->arena, s->query);
    style *asked = arena_allocate(job->w, &job->arena, sizeof *asked);
    if (!split_check(s, job->w, rest && asked ? ARRAYDB_OK : ARRAYDB_NOMEM) || !rest || !asked)
        return;
    const char *verb = tables_next_word(&rest);
    const char *path = verb && strcmp(verb, ".plot") == 0 ? tables_next_word(&rest) : NULL;
    if (!path) {
        split_refuse(s, "of the dot commands, only .plot FILE QUERY can be submitted");
        return;
    }
    if (!cf_same_word(strrchr(path, '.'), ".png"))
        split_refuse(
            s, "tasks draw only a .png; for '%s', submit the query with --into, and plot that",
            path);
    if (request->into || request->merge) split_refuse(s, "a plot takes neither --into nor --merge");
    if (!*split_list_sets(s)) split_refuse(s, SPLIT_NO_SHARDS);
    split_note_path(s, path);
    split_put(job, "layers", rest);
    if (split_ok(s)) split_check(s, job->w, style_parse(job->w, &job->arena, rest, asked));
    for (int i = 0; i < asked->layer_count && split_ok(s); i++) {
        split_weigh_layer(s, &asked->layers[i]);
    }
    split_picture picture;
    if (!split_open_picture(s, &picture)) return;
    if (picture.scene->step_count > 1)
        split_refuse(s, "a PNG has two axes, and a layer has a third; take a slice of it");
    split_make_bands(s, picture.viewport->height);
}

/* ---- Running and merging ---- */

static void split_plot_run(split *s, size_t first, size_t count, split_file *partial) {
    worker *w = s->job->w;
    split_picture picture;
    split_share rows;
    split_join_shares(s, first, first + count, &rows);
    if (!split_open_picture(s, &picture)) return;
    draw_window band = {0, (int32_t)rows.lo, picture.viewport->width,
                        (int32_t)(rows.hi - rows.lo + 1)};
    for (int i = 0; i < picture.scene->layer_count && split_ok(s); i++) {
        const layer *l = picture.scene->layers[i];
        arena a = {0};
        buffer bytes = {0};
        canvas c;
        int rc = canvas_new(w, &a, l->kind, band, &c);
        if (rc == ARRAYDB_OK) rc = scene_fill(w, l, picture.viewport, 0, &c);
        if (rc == ARRAYDB_OK) rc = canvas_save(w, &c, &bytes);
        split_check(s, w, rc);
        split_put_bytes(partial, split_band_name(s, i), (span){bytes.bytes, bytes.size});
        buffer_free(w, &bytes);
        arena_free(w, &a);
    }
}

static void split_merge_band(split *s, split_file *partial, int layer, canvas *whole) {
    worker *w = s->job->w;
    span bytes = split_get_bytes(partial, split_band_name(s, layer));
    arena a = {0};
    canvas band;
    if (split_ok(s) && split_check(s, w, canvas_load(w, &a, bytes, &band))) {
        if (band.kind == whole->kind && band.window.width == whole->window.width) {
            canvas_merge(whole, &band);
        } else {
            split_fail(s, ARRAYDB_ERROR,
                       "a task has laid the picture out otherwise; do all hosts have the same "
                       "fonts and plug-ins?");
        }
    }
    arena_free(w, &a);
}

static void split_plot_merge(split *s, split_file *result) {
    split_file *job = s->job;
    split_picture picture;
    if (!split_open_picture(s, &picture)) return;
    canvas canvases[STYLE_MAX_LAYERS] = {0};
    draw_window all = {0, 0, picture.viewport->width, picture.viewport->height};
    for (int i = 0; i < picture.scene->layer_count && split_ok(s); i++) {
        layer *l = picture.scene->layers[i];
        split_check(s, job->w, canvas_new(job->w, &job->arena, l->kind, all, &canvases[i]));
        l->finished = &canvases[i];
    }
    split_file partial = {0};
    size_t first;
    size_t count;
    while (split_next_partial(s, &partial, &first, &count)) {
        for (int i = 0; i < picture.scene->layer_count; i++) {
            split_merge_band(s, &partial, i, &canvases[i]);
        }
    }
    buffer png = {0};
    if (split_ok(s))
        split_check(s, job->w, easel_write_png(job->w, picture.easel, sink_to_buffer(&png)));
    split_put_bytes(result, SPLIT_NOTE_PICTURE, (span){png.bytes, png.size});
    split_put(result, SPLIT_NOTE_PATH, split_get(job, SPLIT_NOTE_PATH));
    buffer_free(job->w, &png);
}

bool split_plot_collect(split_file *result) {
    split *s = result->split;
    const char *path = split_get(result, SPLIT_NOTE_PATH);
    span png = split_get_bytes(result, SPLIT_NOTE_PICTURE);
    output file;
    if (!path || !png.bytes) return false;
    if (split_check(s, s->caller, output_start(s->caller, &s->arena, path, &file))) {
        sink out = output_sink(&file);
        int rc = out.write(s->caller, out.context, png.bytes, png.size);
        split_check(s, s->caller, output_finish(s->caller, &file, rc));
    }
    return true;
}

const split_kind *split_plot_kind(void) {
    static const split_kind kind = {"plot", split_plot_plan, split_plot_run, split_plot_merge};
    return &kind;
}
