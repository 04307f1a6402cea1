/* help.c: .help. The tests run the examples of each topic, in order, on a new database. */
#include "shell.h"

#define SHELL_EXAMPLE "  arraydb> "
#define SHELL_EXAMPLE_GRID \
    SHELL_EXAMPLE "create array grid as marray y in [0:99], x in [0:199] values y * x;\n"

typedef struct shell_topic {
    const char *name; /* that of a command without its dot, or of a subject */
    const char *text;
} shell_topic;

/* clang-format off */
static const shell_topic shell_topics[] = {
    {"start",
     "One file holds arrays, spatial records and SQL tables, and one prompt takes\n"
     "both the array language and SQL. A statement ends with a semicolon.\n"
     "Your own data comes in with .import FILE NAME.\n\n"
     SHELL_EXAMPLE_GRID
     SHELL_EXAMPLE "select grid;\n"
     SHELL_EXAMPLE "select avg_cells(grid), max_cells(grid[0:9, *:*]);\n"
     SHELL_EXAMPLE "select * from grid_cells where value > 19500;\n"
     SHELL_EXAMPLE ".plot grid.png grid\n"
     SHELL_EXAMPLE ".list\n"},
    {"arrays",
     "Arithmetic works cell by cell. Brackets cut by position and index, with both\n"
     "ends included, or by an axis's name and coordinates: sst[time(\"2008-06\"),\n"
     "lat(-5:5)]. Condensers such as avg_cells reduce all axes, or those after along.\n\n"
     SHELL_EXAMPLE "create array rain (day(0:1), site(0:2)) of float32;\n"
     SHELL_EXAMPLE "update rain set rain assign <[0:1, 0:2] 1f, 0f, 4f; 2f, 8f, null>;\n"
     SHELL_EXAMPLE "select rain[0, *:*], rain[site(1)], sdom(rain);\n"
     SHELL_EXAMPLE "select avg_cells(rain along day), count_cells(rain > 1);\n"
     SHELL_EXAMPLE "create array wet as case when rain > 1 then rain end;\n"
     SHELL_EXAMPLE "explain select add_cells(wet);\n"},
    {"sql",
     "A statement on tables is SQLite's SQL. There an array x is the table x_cells,\n"
     "and array_value and array_cells run the array language.\n\n"
     SHELL_EXAMPLE_GRID
     SHELL_EXAMPLE "create table sites (name text, y, x);\n"
     SHELL_EXAMPLE "insert into sites values ('well', 10, 20);\n"
     SHELL_EXAMPLE "select name, array_value('grid[$1, $2]', y, x) from sites;\n"
     SHELL_EXAMPLE "select count(*) from grid_cells where value = 0;\n"},
    {"records",
     "A record table has a geometry, by which it is indexed. The ST_ functions are\n"
     "PostGIS's. With longitudes and latitudes, distances are in metres.\n\n"
     SHELL_EXAMPLE "create virtual table towns\n"
     "      ...>   using arraydb_records(name text, geom point, srid=4326);\n"
     SHELL_EXAMPLE "insert into towns values ('Oslo', ST_Point(10.75, 59.91));\n"
     SHELL_EXAMPLE "select name from towns\n"
     "      ...>   where ST_Intersects(geom, ST_MakeEnvelope(0, 50, 20, 70));\n"
     SHELL_EXAMPLE "select name, _distance from towns where _near = ST_Point(0, 0);\n"},
    {"submit",
     "The query runs as tasks over the shards that it needs. The job goes on when the\n"
     "shell is closed: .jobs follows it, and .collect gives its result.\n\n"
     "  --on local|slurm      where; Slurm is the default\n"
     "  --wait                wait, and collect\n"
     "  --into NAME           store the result\n"
     "  --merge SQL           a SELECT over the rows of all tasks, the table partials\n"
     "  --tasks N, --threads N, --time T\n"
     "  --partition P, --account A, --memory M    for sbatch\n"
     "  --folder DIR          where the job's files lie, if not beside the database\n"},
    {"keys",
     "  Tab         completes a command, keyword, function, name or path\n"
     "  Up, Down    go through the history, which is kept in ~/.arraydb_history\n"
     "  Ctrl-R      searches the history\n"
     "  Ctrl-A, E   move to the start and the end\n"
     "  Ctrl-W, K   delete a word, and the rest\n"
     "  Ctrl-C      stops a query, or drops what was typed\n"
     "  Ctrl-D      leaves the shell\n"},
    {"import",
     "A grid becomes an array, geometry a record table, and other CSV a table. The\n"
     "format is told by the content. Several files, or a pattern, become one object.\n\n"
     "  --list FILE           show what is in a file, and store nothing\n"
     "  --var V, --layer V    take one variable or layer\n"
     "  --append              add to NAME\n"
     "  --along AXIS          the axis that grows\n"
     "  --external            leave the file where it lies\n"
     "  --raw LAYOUT          bare cells, such as uint16[100,512,512]\n"
     "  --x COL --y COL       the coordinates in CSV\n"
     "  --time COL,...        its time\n"
     "  --decimal MARK        a point or a comma, for CSV that does not show which\n"
     "  --dates dmy|mdy       likewise\n"
     "  --encoding NAME       of CSV or a Shapefile\n"
     "  --srid N              the EPSG code of the geometry; -1 is a plane\n"
     "  --where CONDITION     take only some features\n\n"
     SHELL_EXAMPLE ".export ramp.npy marray y in [0:3], x in [0:4] values y + x\n"
     SHELL_EXAMPLE ".import --list ramp.npy\n"
     SHELL_EXAMPLE ".import ramp.npy ramp\n"
     SHELL_EXAMPLE ".import --append ramp.npy ramp\n"},
    {"export",
     "QUERY is an array expression, a table or a select. Arrays go to .npy, .tif, .nc\n"
     "and others, rows to .csv, .geojson, .gpkg and others. The file appears whole or\n"
     "not at all.\n\n"
     SHELL_EXAMPLE_GRID
     SHELL_EXAMPLE ".export corner.npy grid[0:9, 0:9]\n"
     SHELL_EXAMPLE ".export high.csv select * from grid_cells where value > 19000\n"},
    {"plot",
     "Each query is a layer, and later ones lie on top. Options stand before a query.\n\n"
     "For the picture:\n"
     "  --size WxH  --title TEXT  --xlabel TEXT  --ylabel TEXT  --flip  --bare\n"
     "  --extent WEST:EAST,SOUTH:NORTH  --delay SECONDS\n"
     "For a layer:\n"
     "  --range LOW:HIGH  --log  --linear  --colours NAME  --by COLUMN  --label TEXT\n"
     "  --image  --dots  --heat  --line  --scatter  --histogram  --fill  --outline\n"
     "  --width PIXELS  --opacity SHARE  --bins N  --levels N\n\n"
     SHELL_EXAMPLE_GRID
     SHELL_EXAMPLE ".plot grid.png --size 400 --title \"A grid\" --colours magma grid\n"
     SHELL_EXAMPLE ".plot rows.png --size 400 grid[10, *:*]; grid[20, *:*]\n"},
    {"mode",
     "  box        a frame that fits the terminal; large arrays as shape and corners\n"
     "  csv        for spreadsheets; text that looks like a formula gets an apostrophe\n"
     "  json       an array of objects\n"
     "  line       a line for each column\n"
     "  list       a line for each row, with | between the columns\n"
     "  markdown   a table\n\n"
     SHELL_EXAMPLE ".mode csv\n"
     SHELL_EXAMPLE ".headers on\n"
     SHELL_EXAMPLE "select 'a, b' as words, 1.5 as number;\n"},
    {"once",
     "Results go back to the screen after the next one.\n\n"
     SHELL_EXAMPLE ".mode json\n"
     SHELL_EXAMPLE ".once answer.json\n"
     SHELL_EXAMPLE "select 42 as answer;\n"},
    {"output",
     "An existing file is replaced. Errors and notices stay on the screen.\n\n"
     SHELL_EXAMPLE ".mode markdown\n"
     SHELL_EXAMPLE ".output report.md\n"
     SHELL_EXAMPLE ".print # The answer\n"
     SHELL_EXAMPLE "select 42 as answer;\n"
     SHELL_EXAMPLE ".output\n"},
    {"param",
     "  set NAME VALUE   a number, null, or text, which may be in quotes\n"
     "  file NAME FILE   the bytes of a file; those of a .npy are an array\n"
     "  unset NAME, clear, list\n\n"
     "Both languages take $1, $2 and so on. SQL also takes ?1, :name, @name and $name.\n\n"
     SHELL_EXAMPLE_GRID
     SHELL_EXAMPLE ".param set $1 19500\n"
     SHELL_EXAMPLE "select count_cells(grid > $1);\n"
     SHELL_EXAMPLE ".param set :label 'very high'\n"
     SHELL_EXAMPLE "select :label, count(*) from grid_cells where value > $1;\n"},
    {"read",
     "The script stops at its first error.\n\n"
     SHELL_EXAMPLE ".once script.sql\n"
     SHELL_EXAMPLE ".print \"select 6 * 7;\"\n"
     SHELL_EXAMPLE ".read script.sql\n"},
    {"schema",
     "It prints the statement that creates the object. For an array, comments add the\n"
     "domain, coordinates and attributes; for anything external, its file.\n\n"
     SHELL_EXAMPLE "create array wind (y(0:9), x(0:9)) of (u float32, v float32);\n"
     SHELL_EXAMPLE ".schema wind\n"},
    {"backup",
     "The copy is whole or absent. It replaces only a database that is not in use.\n\n"
     SHELL_EXAMPLE_GRID
     SHELL_EXAMPLE ".backup copy.adb\n"
     SHELL_EXAMPLE ".open copy.adb\n"
     SHELL_EXAMPLE ".check\n"},
    {"shard",
     "The data moves to files in DIRECTORY. Queries stay as they are, and open only\n"
     "the files that they need.\n\n"
     "  --by HOW                   str, kd, hilbert or grid for a record table; a\n"
     "                             column for an ordinary table\n"
     "  --like TABLE               cut where that table is cut\n"
     "  --adopt FILE... NAME       make existing files the shards of NAME\n"
     "  --var NAME                 the name of the data in those files\n"
     "  --refresh NAME [DIRECTORY] index shards anew that have changed or moved\n\n"
     SHELL_EXAMPLE "create array big as marray y in [0:1999], x in [0:999] values y + x;\n"
     SHELL_EXAMPLE ".shard big 2 parts\n"
     SHELL_EXAMPLE "select max_cells(big);\n"},
    {"language",
     "With auto, a statement on arrays is in the array language and one on tables is\n"
     "SQL. One on neither is SQL if SQLite accepts it.\n\n"
     SHELL_EXAMPLE "select 7 / 2;\n"
     SHELL_EXAMPLE ".language array\n"
     SHELL_EXAMPLE "select 7 / 2;\n"},
};
/* clang-format on */

const char *shell_topic_text(const char *name) {
    for (size_t i = 0; i < SHELL_COUNT(shell_topics); i++) {
        if (strcmp(shell_topics[i].name, name) == 0) return shell_topics[i].text;
    }
    return NULL;
}

static const shell_command *shell_command_of_topic(const char *name) {
    const shell_command *command = shell_all_commands();
    while (command->name && strcmp(command->name + 1, name) != 0) {
        command++;
    }
    return command->name ? command : NULL;
}

void shell_gather_topics(shell_words *words) {
    for (size_t i = 0; i < SHELL_COUNT(shell_topics); i++) {
        shell_add_word(words, shell_topics[i].name, strlen(shell_topics[i].name));
    }
    for (const shell_command *command = shell_all_commands(); command->name; command++) {
        shell_add_word(words, command->name + 1, strlen(command->name + 1));
    }
}

static void shell_list_commands(void) {
    const int indent = 24;
    for (const shell_command *command = shell_all_commands(); command->name; command++) {
        int width = printf("%s %s", command->name, command->usage);
        if (width >= indent) {
            putchar('\n');
            width = 0;
        }
        printf("%*s%s\n", indent - width, "", command->summary);
    }
    puts("\nAnything else is SQL or the array language, and ends with a semicolon.");
    printf("A TOPIC is a command, or one of:");
    for (size_t i = 0; i < SHELL_COUNT(shell_topics); i++) {
        if (!shell_command_of_topic(shell_topics[i].name)) printf(" %s", shell_topics[i].name);
    }
    putchar('\n');
}

bool shell_command_help(shell *sh, const shell_arguments *arguments) {
    if (arguments->count == 0) {
        shell_list_commands();
        return true;
    }
    const char *name = arguments->words[0] + (*arguments->words[0] == '.');
    const shell_command *command = shell_command_of_topic(name);
    const char *text = shell_topic_text(name);
    if (!command && !text) {
        shell_words known = {0};
        shell_gather_topics(&known);
        return shell_fail_unknown(sh, "topic", name, &known);
    }
    if (command) printf("%s %s\n%s.\n", command->name, command->usage, command->summary);
    if (text) printf("%s%s", command ? "\n" : "", text);
    return true;
}
