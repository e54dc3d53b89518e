// Who is signed in. The key is kept until the browser tab is closed.

export const session = {
  /** What the service says about the key: its name, scopes, galleries and groups. */
  key: null,

  get secret() {
    return sessionStorage.getItem("key");
  },
  set secret(value) {
    sessionStorage.setItem("key", value);
  },

  /** The gallery that was chosen last. */
  get gallery() {
    return sessionStorage.getItem("gallery");
  },
  set gallery(value) {
    sessionStorage.setItem("gallery", value);
  },

  /** A key that is limited to some galleries or groups may not make the calls that cover all of them. */
  get isUnlimited() {
    return !this.key.galleries.length && !this.key.groups.length;
  },

  end() {
    this.key = null;
    sessionStorage.clear();
  },
};

export const may = (scope) => Boolean(session.key?.scopes.some((own) => own === scope || own === "admin"));
export const mayErase = () => may("delete") || (may("privacy") && session.isUnlimited);
