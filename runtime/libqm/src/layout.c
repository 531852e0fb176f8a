/* Finding qmkit and its Python from where this library lies, with no variable or subprocess. */
#include "internal.h"

#include <dirent.h>
#include <dlfcn.h>

static path own_folder;
static struct layout found;

static const char *join(path out, const char *folder, const char *name) {
    if (snprintf(out, PATH_MAX, "%s/%s", folder, name) >= PATH_MAX) out[0] = '\0';
    return out;
}

/* Sets out to folder/name if that exists, and otherwise empties it. */
static bool look_for(path out, const char *folder, const char *name) {
    if (access(join(out, folder, name), F_OK)) out[0] = '\0';
    return out[0];
}

static void go_up(path place, int levels) {
    for (char *slash; levels-- && (slash = strrchr(place, '/'));) *slash = '\0';
}

/* Sets out to the rest of the first line of folder/name that begins with start. */
static bool read_line(path out, const char *folder, const char *name, const char *start) {
    path line;
    FILE *file = fopen(join(line, folder, name), "re");
    out[0] = '\0';
    if (!file) return false;
    while (!out[0] && fgets(line, sizeof line, file)) {
        line[strcspn(line, "\r\n")] = '\0';
        if (!strncmp(line, start, strlen(start))) strcpy(out, line + strlen(start));
    }
    fclose(file);
    return out[0];
}

/* An installer writes the interpreter's path at the top of each command. */
static bool python_of_commands(path out, const char *prefix) {
    return read_line(out, prefix, "bin/qm-config", "#!") && strstr(out, "python") &&
           !access(out, F_OK);
}

static bool find_python(path out) {
#ifdef EDITABLE_PYTHON /* The library is in a checkout, outside the environment. */
    strcpy(out, EDITABLE_PYTHON);
    return !access(out, F_OK);
#endif
    path prefix;
    strcpy(prefix, own_folder);
    go_up(prefix, 3);                                 /* qmkit/libqm/lib */
    if (python_of_commands(out, prefix)) return true; /* pip install --target */
    go_up(prefix, 3);                                 /* lib/python3.X/site-packages */
    if (look_for(out, prefix, "pyvenv.cfg")) return look_for(out, prefix, "bin/python");
    return python_of_commands(out, prefix) || look_for(out, prefix, "bin/" PYTHON);
}

/* Only the interpreter's own library will do: another build may have other built-in modules. */
static void find_libpython(path out, const char *python) {
    path base, home, original;
    if (!realpath(python, base)) return;
    go_up(base, 2);
    if (read_line(home, base, "pyvenv.cfg", "home = ")) { /* The interpreter is a copy. */
        if (!realpath(join(original, home, PYTHON), base)) return;
        go_up(base, 2);
    }
    if (!look_for(out, base, "lib/" LIBPYTHON) && !look_for(out, base, "lib64/" LIBPYTHON))
        look_for(out, base, "lib/" MULTIARCH "/" LIBPYTHON);
}

/* The loader's name for the library may be relative, so it is resolved before any chdir. */
__attribute__((constructor)) static void find_own_folder(void) {
    Dl_info own;
    if (dladdr(own_folder, &own) && realpath(own.dli_fname, own_folder)) go_up(own_folder, 1);
}

static void search(void) {
    path above;
    strcpy(above, own_folder);
    go_up(above, 1);
    if (look_for(found.start, above, "python/lib/" PYTHON "/site-packages/qmkit/libqm/start.py")) {
        join(found.home, above, "python");
        join(found.python, found.home, "bin/" PYTHON);
        look_for(found.libpython, found.home, "lib/" LIBPYTHON);
    } else if (look_for(found.start, above, "start.py") && find_python(found.python)) {
        find_libpython(found.libpython, found.python);
    } else {
        found.python[0] = '\0';
    }
}

qm_status find_layout(bool needs_libpython, const struct layout **out) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, search);
    *out = &found;
    if (!found.start[0])
        return fail(QM_ERR_RUNTIME, "libqm.so in %s has been parted from its runtime; link to it "
                    "where it is installed, or copy the whole folder that qm-bundle makes",
                    own_folder);
    if (!needs_libpython) return QM_OK;
    if (!found.python[0])
        return fail(QM_ERR_RUNTIME, "the Python that installed %s/libqm.so is gone; install qmkit "
                    "again", own_folder);
    path encodings;
    if (found.home[0] && !(found.libpython[0] &&
                           look_for(encodings, found.home, "lib/" PYTHON "/encodings/utf_8.py")))
        return fail(QM_ERR_RUNTIME, "%s is incomplete; copy the whole folder again", found.home);
    if (!found.libpython[0])
        return fail(QM_ERR_RUNTIME, "%s has no shared library, " LIBPYTHON "; install it (on "
                    "Debian, lib" PYTHON "), or use a Python built with --enable-shared",
                    found.python);
    return QM_OK;
}

/* The machine's own come first, since the host may share them and they get security updates. The
 * loader then satisfies a dependency by any library of that name that is already loaded. */
void load_spares(const struct layout *layout) {
    path folder, file;
    DIR *spares = layout->home[0] ? opendir(join(folder, layout->home, "spare")) : NULL;
    if (!spares) return;
    /* One may need another, so go round until a pass loads no more than the last. */
    for (int loaded = 0, before = -1; loaded > before; rewinddir(spares)) {
        before = loaded;
        loaded = 0;
        for (struct dirent *entry; (entry = readdir(spares));)
            loaded += entry->d_name[0] != '.' &&
                      (dlopen(entry->d_name, RTLD_LAZY) ||
                       dlopen(join(file, folder, entry->d_name), RTLD_LAZY));
    }
    closedir(spares);
}
