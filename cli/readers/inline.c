/* One case in an argument: n=64,c=64,k=64,input=56x56,filter=3x3,pad=1. */
#include "readers/reader.h"

#include <string.h>

static bool set_field(case_fields *fields, char *pair, message *why) {
    char *key = trim(strsep(&pair, "="));
    if (!pair) return !*key || refuse(why, "'%.60s' is not FIELD=VALUE; axes are joined by x, as in 3x3", key);
    column which = find_column(key);
    if (which == COLUMN_END) {
        refuse(why, "no such file, and '%.60s' is not a field of a case; valid:", key);
        for (column i = 0; i < COLUMN_END; i++) append(why, "%s %s", i ? "," : "", column_name(i));
        return false;
    }
    if (fields->text[which]) return refuse(why, "%s is given twice", column_name(which));
    fields->text[which] = trim(pair);
    return true;
}

bool split_inline(char *text, case_fields *fields, message *why) {
    while (text)
        if (!set_field(fields, strsep(&text, ","), why)) return false;
    return true;
}
